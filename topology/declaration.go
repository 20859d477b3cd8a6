package topology

// Declaration is what every object has: where it was written, and the notes on it.
type Declaration struct {
	// Pos is the place of the object's name.
	Pos         Position
	Description string
	// LintIgnore names the rules that are silenced for this object.
	LintIgnore []string
	// Unasked marks a user, permission, limit or link of a definitions export that [Options] did not
	// ask for. It counts in lint and simulation, and is never planned or written.
	Unasked bool
	places  []place
	// placeIndex finds the first place of each name, once there are too many to scan.
	placeIndex map[placeName]int
}

type placeName struct{ field, entry string }

type place struct {
	placeName
	pos Position
}

// At returns the place of one of the object's values, or else of the nearest thing
// that holds it. A field has its YAML name, as in At("type") or At("exchange"), and may
// be followed by an entry, as in At("definition", "max-length"), At("keys", key) or
// At("lint_ignore", rule). Whatever becomes an argument is found under the argument's
// name, however it was written: At("arguments", "x-message-ttl").
func (d *Declaration) At(field string, entry ...string) Position {
	if len(entry) > 0 {
		if i := d.find(field, entry[0]); i >= 0 {
			return d.places[i].pos
		}
	}
	if i := d.find(field, ""); i >= 0 {
		return d.places[i].pos
	}
	return d.Pos
}

// find returns the index of the first place of that name, or -1.
func (d *Declaration) find(field, entry string) int {
	name := placeName{field, entry}
	for i := range min(len(d.places), scannedPlaces) {
		if d.places[i].placeName == name {
			return i
		}
	}
	if i, found := d.placeIndex[name]; found {
		return i
	}
	return -1
}

const scannedPlaces = 32

func (d *Declaration) mark(field, entry string, pos Position) {
	name := placeName{field, entry}
	if _, indexed := d.placeIndex[name]; !indexed && len(d.places) >= scannedPlaces {
		if d.placeIndex == nil {
			d.placeIndex = map[placeName]int{}
		}
		d.placeIndex[name] = len(d.places)
	}
	d.places = append(d.places, place{name, pos})
}

// remark is mark for a field that may replace one from the defaults.
func (d *Declaration) remark(field string, pos Position) {
	if i := d.find(field, ""); i >= 0 {
		d.places[i].pos = pos
	} else {
		d.mark(field, "", pos)
	}
}

func (d *Declaration) unmark(i int) {
	delete(d.placeIndex, d.places[i].placeName)
	d.places[i] = place{}
}

func (d *Declaration) declaration() *Declaration { return d }
