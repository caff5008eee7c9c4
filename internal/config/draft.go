package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// A Draft is an edited configuration that loads, and that is not on disk yet.
type Draft struct {
	Config *Config

	path          string
	before, after contents
}

// Save replaces the files that the edit changes, each atomically and durably. It
// returns ErrChanged if any file is no longer what was edited.
func (d *Draft) Save() error { return d.swap(d.before, d.after) }

// Undo takes back a Save, unless the files have changed since.
func (d *Draft) Undo() error { return d.swap(d.after, d.before) }

func (d *Draft) swap(from, to contents) error {
	defer lockFolder(filepath.Dir(d.path))()

	// What is likely to fail comes first, while no file has changed.
	var staged []replacement
	for _, name := range slices.Sorted(maps.Keys(from)) {
		if bytes.Equal(from[name], to[name]) {
			continue
		}
		r, err := stage(name, to[name])
		if err != nil {
			return fmt.Errorf("save %s: %w; give the file to tablefeed's user and group, and let that user write it and its folder", name, err)
		}
		defer r.discard()
		if slices.ContainsFunc(staged, func(other replacement) bool { return other.target == r.target }) {
			return fmt.Errorf("%s is included under two names; edit it by hand", r.target)
		}
		staged = append(staged, r)
	}
	for name, want := range from {
		if now, err := readBytes(Path(name), maxFileSize); err != nil {
			return err
		} else if !bytes.Equal(now, want) {
			return ErrChanged
		}
	}
	for i, r := range staged {
		if err := r.commit(); err != nil {
			err = fmt.Errorf("save %s: %w; if the file is mounted by itself, mount its folder", r.name, err)
			for _, done := range staged[:i+1] {
				err = errors.Join(err, restore(done.name, from[done.name]))
			}
			return err
		}
	}
	return nil
}

func restore(name string, content []byte) error {
	if now, _ := readBytes(Path(name), maxFileSize); bytes.Equal(now, content) {
		return nil
	}
	r, err := stage(name, content)
	if err != nil {
		return err
	}
	defer r.discard()
	return r.commit()
}

// A replacement is a file's next content, on disk beside it. The target is the
// name with its symbolic links followed.
type replacement struct{ name, target, temporary string }

func stage(name string, content []byte) (r replacement, err error) {
	target, err := filepath.EvalSymlinks(name)
	if err != nil {
		return r, err
	}
	old, err := statWritable(target)
	if err != nil {
		return r, err
	}
	f, err := os.CreateTemp(filepath.Dir(target), ".tablefeed-*")
	if err != nil {
		return r, err
	}
	r = replacement{name, target, f.Name()}
	_, err = f.Write(content)
	if err = errors.Join(err, keepOwner(f, old), f.Chmod(old.Mode()), f.Sync(), f.Close()); err != nil {
		r.discard()
	}
	return r, err
}

// statWritable fails for a read-only file, which a rename would replace all the same.
func statWritable(name string) (fs.FileInfo, error) {
	f, err := os.OpenFile(name, os.O_WRONLY, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	return f.Stat()
}

func (r replacement) commit() error {
	if err := os.Rename(r.temporary, r.target); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(r.target))
}

func (r replacement) discard() { _ = os.Remove(r.temporary) }
