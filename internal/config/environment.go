package config

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

const maxSecretSize = 64 << 10

var (
	// In order: PostgreSQL's dollar quotes around braces, the escape, a variable,
	// a file whose name may hold variables, and what is left over.
	dollars = regexp.MustCompile(`\$\$\{[^$]*\}\$\$(?:[^{]|$)|\$\$\{|\$\{([A-Za-z_][A-Za-z0-9_]*)\}|\$\{file:((?:\$\{\w+\}|[^{}\n])+)\}|\$\{`)

	urlPassword = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+:]*://[^/@:]*:([^/@]*)@`)
)

// Expand replaces each ${NAME} with the environment's value and each ${file:NAME}
// with the file's text, in one pass. In the password of a URL the value is
// percent-encoded, so that no character of it can end the password. The error
// quotes nothing of text but names of variables and files. Those start from dir.
func Expand(text, dir string) (string, error) {
	var out strings.Builder
	var unset []string
	// The colon and the slashes of ${file:/a/b} are not the URL's.
	masked := dollars.ReplaceAllStringFunc(text, func(match string) string {
		if strings.HasPrefix(match, "${") {
			return strings.Repeat("_", len(match))
		}
		return match
	})
	password := urlPassword.FindStringSubmatchIndex(masked)
	done := 0
	for _, at := range dollars.FindAllStringSubmatchIndex(text, -1) {
		out.WriteString(text[done:at[0]])
		done = at[1]
		insert := func(value string) {
			if password != nil && at[0] >= password[2] && at[1] <= password[3] {
				value = strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
			}
			out.WriteString(value)
		}
		switch match := text[at[0]:at[1]]; {
		case match == "${":
			return "", errors.New("has a ${ that does not start a variable; write ${NAME} with letters, digits and _, ${file:PATH}, or $${ for a literal ${")
		case match == "$${":
			out.WriteString("${")
		case at[4] >= 0:
			value, err := readSecret(text[at[4]:at[5]], dir)
			if err != nil {
				return "", err
			}
			insert(value)
		case at[2] < 0:
			out.WriteString(match)
		default:
			name := text[at[2]:at[3]]
			value, ok := os.LookupEnv(name)
			if !ok {
				unset = append(unset, name)
			}
			insert(value)
		}
	}
	if len(unset) > 0 {
		return "", fmt.Errorf("the environment has no %s; set it, or write $${ for a literal ${", strings.Join(unset, " and no "))
	}
	return out.String() + text[done:], nil
}

// readSecret returns a file's text without the line break that closes it.
func readSecret(written, dir string) (string, error) {
	name, err := Expand(written, dir)
	if err != nil {
		return "", err
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(dir, name)
	}
	// Opening a pipe would wait for ever, and a reload could not read it again.
	if info, err := os.Stat(name); err != nil {
		return "", fmt.Errorf("%w; put the secret there, or correct the name", err)
	} else if !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a file; name one", name)
	}
	text, err := ReadText(Path(name), maxSecretSize)
	return strings.TrimSuffix(text, "\n"), err
}
