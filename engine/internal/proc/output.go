package proc

// CappedBuffer keeps the first Limit bytes of a process's output.
type CappedBuffer struct {
	Limit int
	// IsCut says that more was written.
	IsCut bool

	kept []byte
}

func (b *CappedBuffer) Write(text []byte) (int, error) {
	room := b.Limit - len(b.kept)
	b.kept = append(b.kept, text[:min(len(text), room)]...)
	b.IsCut = b.IsCut || len(text) > room
	return len(text), nil
}

func (b *CappedBuffer) String() string { return string(b.kept) }
