package capture

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// A File is one that init writes.
type File struct {
	Path, Text string
	// Unchanged says that the file already held this text.
	Unchanged bool
}

// Files returns the configuration, and beside it install.sql and uninstall.sql.
// Unless force is set, it refuses if one of them exists with other contents.
func (p *Plan) Files(configPath string, c Connection, force bool) ([]File, error) {
	dir := filepath.Dir(configPath)
	files := []File{
		{Path: configPath, Text: p.Config(c)},
		{Path: filepath.Join(dir, "install.sql"), Text: p.Install()},
		{Path: filepath.Join(dir, "uninstall.sql"), Text: p.Uninstall()},
	}
	if name := strings.ToLower(filepath.Base(configPath)); name == "install.sql" || name == "uninstall.sql" {
		return nil, refusef("%s is the name of a script that init writes; give -c another", name)
	}
	var different []string
	for i, f := range files {
		switch text, err := os.ReadFile(f.Path); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return nil, refusef("%v; name another place with -c", err)
		case string(text) == f.Text:
			files[i].Unchanged = true
		default:
			different = append(different, f.Path)
		}
	}
	if len(different) > 0 && !force {
		return nil, refusef("would overwrite %s; add --force to do so, or write to another folder with -c. To install files that you have edited, run install.sql in the database's own client", list(different))
	}
	return files, nil
}

// Write saves the file, unless it is unchanged.
func (f File) Write() error {
	if f.Unchanged {
		return nil
	}
	err := os.MkdirAll(filepath.Dir(f.Path), 0o777)
	if err == nil {
		err = os.WriteFile(f.Path, []byte(f.Text), 0o666)
	}
	if err != nil {
		return refusef("%v; name another place with -c", err)
	}
	return nil
}
