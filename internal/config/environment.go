package config

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"
)

var (
	// In order: PostgreSQL's dollar quotes around braces, the escape, a variable,
	// and what is left over.
	dollars = regexp.MustCompile(`\$\$\{[^$]*\}\$\$(?:[^{]|$)|\$\$\{|\$\{([A-Za-z_][A-Za-z0-9_]*)\}|\$\{`)

	urlPassword = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+:]*://[^/@:]*:([^/@]*)@`)
)

// expand replaces each ${NAME} with the environment's value, in one pass. In the
// password of a URL the value is percent-encoded, so that no character of it can
// end the password. The error quotes nothing of text but names of variables.
func expand(text string) (string, error) {
	var out strings.Builder
	var unset []string
	password := urlPassword.FindStringSubmatchIndex(text)
	done := 0
	for _, at := range dollars.FindAllStringSubmatchIndex(text, -1) {
		out.WriteString(text[done:at[0]])
		done = at[1]
		switch match := text[at[0]:at[1]]; {
		case match == "${":
			return "", errors.New("has a ${ that does not start a variable; write ${NAME} with letters, digits and _, or $${ for a literal ${")
		case match == "$${":
			out.WriteString("${")
		case at[2] < 0:
			out.WriteString(match)
		default:
			name := text[at[2]:at[3]]
			value, ok := os.LookupEnv(name)
			if !ok {
				unset = append(unset, name)
			}
			if password != nil && at[0] >= password[2] && at[1] <= password[3] {
				value = strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
			}
			out.WriteString(value)
		}
	}
	if len(unset) > 0 {
		return "", fmt.Errorf("the environment has no %s; set it, or write $${ for a literal ${", strings.Join(unset, " and no "))
	}
	return out.String() + text[done:], nil
}
