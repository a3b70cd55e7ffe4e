package graph

// keyUse is a place where a node reads or writes a key of the state.
type keyUse struct {
	key string
	at  field
	// shared marks a write that concurrent nodes may make without a reducer.
	shared bool
	// neverList marks a write whose value is never an array.
	neverList bool
	// required marks a read that the node cannot do without.
	required bool
	// needsList marks a read whose value must be an array.
	needsList bool
	// isPlaceholder marks a read by a template, in which {input} stands for the node's input key.
	isPlaceholder bool
}

// lastRead returns the read that was recorded last. The node must have one.
func (v *Vertex) lastRead() *keyUse { return &v.reads[len(v.reads)-1] }

// lastWrite returns the write that was recorded last. The node must have one.
func (v *Vertex) lastWrite() *keyUse { return &v.writes[len(v.writes)-1] }

// read returns the key that f names, and records that the node requires the key.
func (v *Vertex) read(f field, fallback string) string {
	key := v.readIfPresent(f, fallback)
	if key != "" && key != InputKey {
		v.lastRead().required = true
	}
	return key
}

// readInput is read for the key that holds the node's input.
func (v *Vertex) readInput(f field) string {
	v.input = v.read(f, InputKey)
	return v.input
}

// readIfPresent is read for a key that the node can do without.
func (v *Vertex) readIfPresent(f field, fallback string) string {
	key := f.key(fallback)
	if key != "" {
		v.reads = append(v.reads, keyUse{key: key, at: f})
	}
	return key
}

// write returns the key that f names, and records that the node sets the key.
func (v *Vertex) write(f field, fallback string) string {
	key := f.key(fallback)
	if key != "" {
		v.writes = append(v.writes, keyUse{key: key, at: f, shared: key == InputKey || key == decisionKey})
	}
	return key
}

// output returns the node's output_key. Without an output_key, the node's result is written to InputKey and
// under the node's id.
func (v *Vertex) output(config field) string {
	key := v.write(config.get("output_key"), "")
	if key == "" {
		v.writes = append(v.writes, keyUse{key: v.ID, at: v.at.get("id"), shared: true})
		v.writes = append(v.writes, keyUse{key: InputKey, at: v.at.get("id"), shared: true})
	}
	return key
}

// readPlaceholders records the keys that a template reads.
func (v *Vertex) readPlaceholders(f field, template string) {
	for piece := range Pieces(template) {
		isRepeat := len(v.reads) > 0 && v.lastRead().key == piece.Name && v.lastRead().required
		if piece.IsPlaceholder && !isRepeat {
			v.reads = append(v.reads, keyUse{key: piece.Name, at: f, required: true, isPlaceholder: true})
		}
	}
}
