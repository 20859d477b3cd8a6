// Types for the type check alone. The data's are those of graph.go.

declare const preactHooks: typeof import("preact/hooks");
declare const htm: { bind(h: Function): (strings: TemplateStringsArray, ...values: unknown[]) => View };
declare const dagre: { graphlib: { Graph: new (options: object) => DagreGraph }; layout(graph: DagreGraph): void };

interface DagreGraph {
  setGraph(options: object): void;
  setNode(name: string, size: Size): void;
  setEdge(from: string, to: string, wire: LaidWire, name: string): void;
  node(name: string): Point;
  graph(): Size;
}

type View = import("preact").ComponentChildren;
/** An event of that sort of element. */
type On<E extends Element> = Event & { currentTarget: E };

type Severity = "error" | "warning" | "info";
interface Finding { id: number; severity: Severity; rule: string; message: string; fix?: string; place?: string; witness?: string[] }
interface Mark { severity: Severity; rule: string }
interface Setting { name: string; value: string; from?: string }

interface NodeData {
  kind: string; label: string; short?: string; name: string; vhost: string; dashed?: boolean; description?: string; place?: string;
  facts?: string[]; marks?: Mark[]; settings?: Setting[]; findings?: Finding[]; starts?: number[];
}
interface EdgeData { kind: string; from: number; to: number; labels?: string[]; short?: string[]; patterns?: string[] }
interface GraphData {
  title: string; vhosts: string[]; approximate?: boolean; nodes: NodeData[]; edges: EdgeData[] | null; findings: Finding[] | null;
  states: { node: number; arcs?: [number, number][] }[];
  keys: { key: string; starts: number[] }[] | null;
}

interface GraphNode extends Required<Omit<NodeData, "starts">> {
  id: number;
  /** Stays the same when the topology is read again. */
  key: string;
  starts: State[]; states: State[]; edgeCount: number;
}
interface GraphEdge extends Required<Omit<EdgeData, "from" | "to">> { id: number; from: GraphNode; to: GraphNode }
interface Arc { edge: GraphEdge; state: State }
interface State { node: GraphNode; downstream: Arc[]; upstream: Arc[] }
interface Part { nodes: GraphNode[]; edges: GraphEdge[] }
interface Graph extends Part { title: string; vhosts: string[]; approximate: boolean; findings: Finding[]; keys: Map<string, State[]> }
interface Reach { nodes: Set<GraphNode>; edges: Set<GraphEdge> }
/** A connected part, and the bindings in it that are drawn as blocks. */
interface FoldedPart extends Part { crowds: GraphEdge[][] }

interface Point { x: number; y: number }
interface Size { width: number; height: number }
interface Area extends Point, Size {}
/** What dagre places. Tags hang under it, and count towards its outer height. */
interface Frame extends Area { outerHeight: number; node?: GraphNode }
interface Tag { kind: string; edges: GraphEdge[]; incoming: boolean; text: string; target: GraphNode }
interface Box extends Frame { node: GraphNode; tags: Tag[] }
interface Block extends Frame { crowd: GraphEdge[]; wires: Wire[]; placeCells(): void }
interface Wire extends Size { edges: GraphEdge[]; lines: string[]; points: Point[]; label: Point }
interface LaidWire extends Area { points: Point[]; labelpos: string; weight: number }
/** A wire between two frames. */
interface Span { wire: Wire; tail: Frame; head: Frame }
interface Layout extends Area { boxOfNode: Map<GraphNode, Box>; blocks: Block[]; wires: Wire[]; downward: boolean }

/** Nodes by the class that they get. All else is dimmed. */
interface Lighting { nodes: Record<string, Set<GraphNode>>; edges: Set<GraphEdge> }
interface Badge { node: GraphNode; text: string; tone: string; below?: boolean }
interface Isolation { node: GraphNode; depth: number }

interface Hit { graph: Graph; node: GraphNode }
interface Found {
  /** Where the text goes as a routing key. It is exact for a key that the input names. */
  routed: Hit[]; isExact: boolean;
  named: Hit[]; edges: Set<GraphEdge>; passed: Set<GraphNode>;
}

/** What the user has picked on the picture, and the ways to change it. */
interface Exploring {
  graphs: Graph[]; graph: Graph; selected: GraphNode | undefined; isolation: Isolation | undefined;
  query: string; found: Found | undefined;
  /** A new value asks the picture to bring the selection into view. */
  journey: number;
  open(graph: Graph): void; search(query: string): void; select(node: GraphNode | undefined): void;
  goTo(hit: Hit): void; isolate(node: GraphNode, depth: number): void; showAll(): void; clear(): void;
}

/** What the console adds to the panels. */
interface PanelExtras {
  notices?: string[];
  forNode?(node: GraphNode): View;
  forKey?(key: string): View;
  play?(witness: string[]): void;
}
