package capture

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tablefeed/tablefeed/internal/config"
)

var variable = regexp.MustCompile(`\$\{[A-Za-z_]\w*\}`)

// readPassword returns what ${name} stands for, or without a name ${file:path}.
func readPassword(name, path string) (string, error) {
	if name != "" {
		return fromEnvironment("${" + name + "}")
	}
	path, err := fromEnvironment(path)
	if err != nil {
		return "", err
	}
	// The configuration takes no pipe either.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a file; name one", path)
	}
	text, err := config.ReadText(config.Path(path), 64<<10)
	return strings.TrimSuffix(text, "\n"), err
}

func fromEnvironment(text string) (_ string, err error) {
	text = variable.ReplaceAllStringFunc(text, func(match string) string {
		name := strings.Trim(match, "${}")
		value, ok := os.LookupEnv(name)
		if !ok {
			err = fmt.Errorf("the environment has no %s; export it", name)
		}
		return value
	})
	return text, err
}

// secretPath names a file of the command line for a configuration in dir.
func secretPath(written, dir string) string {
	path, _ := fromEnvironment(written) // readPassword has reported it
	if here, err := os.Getwd(); err == nil && !filepath.IsAbs(path) && filepath.Clean(dir) != "." {
		return filepath.Join(here, written)
	}
	return written
}
