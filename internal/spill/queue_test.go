package spill

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"
)

func put(t rapid.TB, q *Queue, record []byte) {
	t.Helper()
	if err := q.Put(record); err != nil {
		t.Fatal(err)
	}
}

func expect(t rapid.TB, q *Queue, want []byte) {
	t.Helper()
	if got, err := q.Get(context.Background(), nil); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("Get = %q, %v; want %q", got, err, want)
	}
}

func TestQueueBehavesLikeASlice(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		memory := rapid.IntRange(0, 200).Draw(t, "memory")
		q := NewQueue(dir, memory)
		defer q.Close()
		var model [][]byte
		t.Repeat(map[string]func(*rapid.T){
			"put": func(t *rapid.T) {
				record := rapid.SliceOfN(rapid.Byte(), 0, 60).Draw(t, "record")
				model = append(model, bytes.Clone(record))
				put(t, q, record)
				clear(record)
			},
			"get": func(t *rapid.T) {
				if len(model) > 0 {
					expect(t, q, model[0])
					model = model[1:]
				}
			},
			"": func(t *rapid.T) {
				if len(q.memory.data) > memory || len(model) == 0 && q.OnDisk() != 0 {
					t.Fatalf("%d records take %d bytes of memory and %d of disk", len(model), len(q.memory.data), q.OnDisk())
				}
			},
		})
		q.End(nil)
		for _, want := range model {
			expect(t, q, want)
		}
		if _, err := q.Get(context.Background(), nil); !errors.Is(err, io.EOF) {
			t.Fatalf("after the last record: %v", err)
		}
	})
}

func TestQueueBetweenGoroutines(t *testing.T) {
	const count = 3000
	record := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, i%97) }
	q := NewQueue(t.TempDir(), 512)
	defer q.Close()
	cause := errors.New("connection lost")
	go func() {
		for i := range count {
			if err := q.Put(record(i)); err != nil {
				q.End(err)
			}
			runtime.Gosched()
		}
		q.End(cause)
	}()
	for i := range count {
		expect(t, q, record(i))
	}
	if _, err := q.Get(t.Context(), nil); !errors.Is(err, cause) {
		t.Fatalf("after the last record: %v", err)
	}
	if err := q.Put(nil); !errors.Is(err, errEnded) {
		t.Fatalf("Put after End: %v", err)
	}
}

func TestWaitingReaderIsWoken(t *testing.T) {
	for want, wake := range map[error]func(*Queue, context.CancelFunc){
		nil:              func(q *Queue, _ context.CancelFunc) { _ = q.Put(nil) },
		io.EOF:           func(q *Queue, _ context.CancelFunc) { q.End(nil) },
		ErrClosed:        func(q *Queue, _ context.CancelFunc) { q.Close() },
		context.Canceled: func(_ *Queue, cancel context.CancelFunc) { cancel() },
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			q := NewQueue(t.TempDir(), 64)
			go func() {
				synctest.Wait()
				wake(q, cancel)
			}()
			if _, err := q.Get(ctx, nil); !errors.Is(err, want) {
				t.Errorf("Get: %v, want %v", err, want)
			}
		})
	}
}

func TestQueueReusesItsMemoryAndItsFile(t *testing.T) {
	dir := t.TempDir()
	q := NewQueue(dir, 2500)
	record, buf := make([]byte, 1000), make([]byte, 1000)
	allocations := testing.AllocsPerRun(20, func() {
		for range 5 {
			put(t, q, record)
		}
		for range 5 {
			if _, err := q.Get(t.Context(), buf); err != nil {
				t.Fatal(err)
			}
		}
	})
	info, err := q.file.os.Stat()
	if err != nil {
		t.Fatal(err)
	}
	if allocations != 0 || info.Size() != 3*1008 {
		t.Errorf("%v allocations a round and a file of %d bytes; want none, and three records", allocations, info.Size())
	}
	if names, _ := os.ReadDir(dir); runtime.GOOS != "windows" && (len(names) != 0 || info.Mode().Perm() != 0o600) {
		t.Errorf("the open file is listed as %v, with mode %v", names, info.Mode())
	}
	q.Close()
	if names, _ := os.ReadDir(dir); len(names) != 0 {
		t.Errorf("left behind: %v", names)
	}
}

// breakFile makes every use of f fail, until the returned function is called.
func breakFile(t *testing.T, f *file) (mend func()) {
	t.Helper()
	broken, err := createFile(f.dir)
	if err != nil {
		t.Fatal(err)
	}
	broken.close()
	good := f.os
	f.os = broken.os
	return func() { f.os = good }
}

func namesFolder(t *testing.T, err error, dir string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), "scratch file in "+dir) {
		t.Fatalf("got %v, want an error that names %s", err, dir)
	}
}

func TestFailedPutKeepsEarlierRecords(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	q := NewQueue(dir, 16)
	defer q.Close()
	put(t, q, []byte("memory"))
	namesFolder(t, q.Put([]byte("no folder")), dir)
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	put(t, q, []byte("disk"))
	mend := breakFile(t, q.file)
	namesFolder(t, q.Put([]byte("no space")), dir)
	mend()
	put(t, q, []byte("later"))
	if got := q.OnDisk(); got != 2*headerSize+9 {
		t.Errorf("OnDisk = %d", got)
	}
	for _, want := range []string{"memory", "disk", "later"} {
		expect(t, q, []byte(want))
	}
}

func TestShortFileIsNotTheEnd(t *testing.T) {
	q := NewQueue(t.TempDir(), 0)
	defer q.Close()
	put(t, q, []byte("record"))
	q.End(nil)
	if err := q.file.os.Truncate(10); err != nil {
		t.Fatal(err)
	}
	if _, err := q.Get(t.Context(), nil); err == nil || errors.Is(err, io.EOF) {
		t.Fatalf("Get: %v", err)
	}
}

func TestLookingAheadConsumesNothing(t *testing.T) {
	q := NewQueue(t.TempDir(), 30) // two records in memory, and the rest on disk
	defer q.Close()
	want := []string{"one", "two", "three", "four"}
	for _, record := range want {
		if err := q.Put([]byte(record)); err != nil {
			t.Fatal(err)
		}
	}
	q.End(nil)
	for _, from := range []*Queue{q.Ahead(), q} {
		for _, record := range want {
			if got, err := from.Get(t.Context(), nil); string(got) != record || err != nil {
				t.Fatalf("got %q, %v; want %q", got, err, record)
			}
		}
		if _, err := from.Get(t.Context(), nil); !errors.Is(err, io.EOF) {
			t.Errorf("at the end: %v", err)
		}
	}
}
