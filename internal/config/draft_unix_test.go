//go:build unix

package config

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

func TestSaveKeepsLinkModeAndOwner(t *testing.T) {
	f, elsewhere := folder(t.TempDir()), folder(t.TempDir()).put(t, mainFile(queues))
	uid, gid := os.Getuid(), os.Getgid()
	if uid == 0 {
		uid, gid = 1234, 5678
	}
	if err := errors.Join(os.Symlink(elsewhere.path(), f.path()), os.Chmod(elsewhere.path(), 0o664), os.Chown(elsewhere.path(), uid, gid)); err != nil {
		t.Fatal(err)
	}
	b := f.broker(t)
	b.UseDefaultQueue = false
	if err := f.save(b); err != nil {
		t.Fatal(err)
	}
	info, err := os.Lstat(elsewhere.path())
	target, linkErr := os.Readlink(f.path())
	if err != nil || linkErr != nil || target != elsewhere.path() {
		t.Fatal(err, linkErr, target)
	}
	if owner := info.Sys().(*syscall.Stat_t); info.Mode() != 0o664 || int(owner.Uid) != uid || int(owner.Gid) != gid {
		t.Errorf("%v %d:%d", info.Mode(), owner.Uid, owner.Gid)
	}
	if files := elsewhere.files(t); len(files) != 1 || !strings.Contains(files[filepath.Base(target)], "UseDefaultQueue=false") {
		t.Errorf("%q", files)
	}
}

func TestOneOfSeveralSavesWins(t *testing.T) {
	f := folder(t.TempDir()).put(t, mainFile(queues))
	b := f.broker(t)
	var drafts []*Draft
	for priority := range 8 {
		b.Documents = []Route{{Name: "A", Priority: priority}}
		draft, err := EditDocuments(f.path(), brokerTypes, b)
		if err != nil {
			t.Fatal(err)
		}
		drafts = append(drafts, draft)
	}
	results := make([]error, len(drafts))
	var saving sync.WaitGroup
	for i, draft := range drafts {
		saving.Go(func() { results[i] = draft.Save() })
	}
	saving.Wait()
	winner := f.broker(t).Documents[0].Priority
	for i, err := range results {
		if i == winner && err != nil || i != winner && !errors.Is(err, ErrChanged) {
			t.Errorf("the file has save %d, and save %d gave %v", winner, i, err)
		}
	}
}
