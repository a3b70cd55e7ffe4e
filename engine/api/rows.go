package api

// WriteRows is the operation on the rows of a run.
var WriteRows = changes[RowsRequest, RowsWritten]("run_rows", "Write a run's rows, with their results so far.")

// RowsDetail describes the rows of a run.
type RowsDetail struct {
	Total  int    `json:"total"`
	Output string `json:"output,omitempty"`
}

// RowsRequest says where to write a run's rows: to a file, to the run's own output, or else into the reply.
type RowsRequest struct {
	ID          string `json:"id"`
	Path        string `json:"path,omitempty"`
	ToOwnOutput bool   `json:"to_own_output,omitempty"`
}

// RowsWritten has the rows, or says where they are. It is empty if the run's own output was left alone.
type RowsWritten struct {
	Path string `json:"path,omitempty"`
	Text string `json:"text,omitempty"`
}
