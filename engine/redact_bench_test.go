package engine_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"mimir/engine/api"
)

// BenchmarkRedactionAmong10000Notes erases for good, so each lap has a target of its own.
func BenchmarkRedactionAmong10000Notes(b *testing.B) {
	m := open(b, obedient)
	var saving sync.WaitGroup
	for part := range 50 {
		saving.Go(func() {
			for i := range 200 {
				m.saveNote(
					fmt.Sprint("Note ", part, ".", i),
					fmt.Sprintf("The deploy of service %d.%d went out. %s", part,
						i, strings.Repeat("Более или менее plain words. ", 8)),
				)
			}
		})
	}
	saving.Wait()
	lap := 0
	text := func(format string) func() api.Redaction {
		return func() api.Redaction {
			secret := fmt.Sprintf(format, lap)
			m.saveNote(fmt.Sprint("Holder ", lap), "It is "+secret)
			return api.Redaction{Texts: []string{secret}, Confirm: true}
		}
	}
	revised := func() api.Redaction {
		id := m.saveNote(fmt.Sprint("Revised ", lap), "The deploy key is still to come.")
		for revision := range 20 {
			call(m, api.EditRecord, api.RecordEdit{
				ID:      id,
				Content: new(fmt.Sprintf("The deploy key of lap %d is in drawer %d, second from the top.", lap, revision)),
			})
		}
		return api.Redaction{Records: []int64{id}, Confirm: true}
	}
	for _, c := range []struct {
		name    string
		prepare func() api.Redaction
	}{{"ascii", text("hunter2-staging-%d!")}, {"cyrillic", text("пароль от склада %d!")}, {"20 revisions", revised}} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				lap++
				redaction := c.prepare()
				b.StartTimer()
				call(m, api.Redact, redaction)
			}
		})
	}
}
