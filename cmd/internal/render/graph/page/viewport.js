/** Pans and zooms the scene by mouse, wheel and touch, and tells a click from a drag. */
class Viewport {
  x = 0;
  y = 0;
  scale = 1;
  /** Whether the user has panned or zoomed since the last fit. */
  isMoved = false;
  /** @type {Map<number, Point>} */
  pointers = new Map();
  travelled = 0;
  /** @type {EventTarget | null} */
  pressed = null;

  /**
   * @param {SVGSVGElement} canvas @param {SVGGElement} scene
   * @param {(target: Element, clicks: number) => void} onClick @param {(scale: number) => void} onScale
   */
  constructor(canvas, scene, onClick, onScale) {
    this.canvas = canvas;
    this.scene = scene;
    this.onScale = onScale;
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      if (this.pointers.size === 0) Object.assign(this, { travelled: 0, pressed: event.target });
      this.pointers.set(event.pointerId, this.pointOf(event));
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => this.drag(event));
    canvas.addEventListener("lostpointercapture", (event) => this.pointers.delete(event.pointerId));
    canvas.addEventListener("click", (event) => {
      if (this.travelled < 5 && this.pressed instanceof Element) onClick(this.pressed, event.detail);
    });
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
      // A pinch on a touchpad comes as small steps of the wheel, with Ctrl.
      this.zoom(Math.exp(-pixels * (event.ctrlKey ? 0.008 : 0.002)), this.pointOf(event));
    }, { passive: false });
  }

  get size() { return this.canvas.getBoundingClientRect(); }

  /** What is left for the picture within the margins. */
  get room() { return { width: Math.max(this.size.width - 40, 1), height: Math.max(this.size.height - 40, 1) }; }

  /** @param {MouseEvent} event */
  pointOf(event) { return { x: event.clientX - this.size.left, y: event.clientY - this.size.top }; }

  /** @param {PointerEvent} event */
  drag(event) {
    const before = this.pointers.get(event.pointerId), now = this.pointOf(event);
    if (!before) return;
    this.pointers.set(event.pointerId, now);
    /** @param {Point} a @param {Point} b */
    const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
    this.travelled += distance(before, now);
    const other = [...this.pointers.values()].find((point) => point !== now);
    if (other) this.zoom(distance(now, other) / (distance(before, other) || 1), other);
    else this.pan(now.x - before.x, now.y - before.y);
  }

  /** @param {number} x @param {number} y @param {number} scale */
  move(x, y, scale) {
    Object.assign(this, { x, y, scale, isMoved: true });
    this.scene.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
  }

  /** @param {number} dx @param {number} dy */
  pan(dx, dy) { this.move(this.x + dx, this.y + dy, this.scale); }

  /**
   * Keeps the given point of the canvas still.
   * @param {number} factor
   */
  zoom(factor, { x, y } = { x: this.size.width / 2, y: this.size.height / 2 }) {
    const scale = Math.min(Math.max(this.scale * factor, 0.005), 4), ratio = scale / this.scale;
    this.move(x - (x - this.x) * ratio, y - (y - this.y) * ratio, scale);
    this.onScale(scale);
  }

  /** @param {Area} box @param {number} scale */
  centre(box, scale) {
    this.move(this.size.width / 2 - (box.x + box.width / 2) * scale, this.size.height / 2 - (box.y + box.height / 2) * scale, scale);
    this.onScale(scale);
  }

  /** @param {Size} box */
  scaleToFit(box) { return Math.max(0.005, Math.min(scaleIn(box, this.room), 1.25)); }

  /** @param {Area} box */
  fit(box) {
    this.centre(box, this.scaleToFit(box));
    this.isMoved = false;
  }
}
