package outside

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
)

// messagesOnly passes on the lines of a server's output that are JSON objects. Many servers also print a banner or a
// log there, although the protocol forbids it.
func messagesOnly(output io.ReadCloser) io.ReadCloser {
	messages, sink := io.Pipe()
	go func() {
		defer output.Close()
		lines := bufio.NewScanner(output)
		lines.Buffer(nil, maxMessageBytes)
		for lines.Scan() {
			line := bytes.TrimSpace(lines.Bytes())
			if !bytes.HasPrefix(line, []byte("{")) || !bytes.Contains(line, []byte(`"jsonrpc"`)) || !json.Valid(line) {
				continue
			}
			if _, err := sink.Write(append(bytes.Clone(line), '\n')); err != nil {
				return
			}
		}
		sink.CloseWithError(lines.Err())
	}()
	return messages
}
