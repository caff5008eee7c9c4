package sink

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/tablefeed/tablefeed/internal/config"
)

// An Address says where a server is.
type Address struct {
	// Base has no credentials and no closing slash, so it can be shown and added to.
	Base string
	user *url.Userinfo
}

// ParseAddress takes an http or https address without a query. Its errors are
// the end of a sentence about it, and quote none of it, since it may hold a password.
func ParseAddress(text config.Secret) (Address, error) {
	u, err := url.Parse(string(text))
	switch {
	case err != nil, strings.ContainsAny(string(text), "?#"), strings.Contains(u.Path, "@"):
		return Address{}, errors.New("is malformed; write https://host:port with no ? or #, and percent-encode a password in it or move it to Password")
	case u.Scheme != "http" && u.Scheme != "https", u.Hostname() == "":
		return Address{}, errors.New("must start with http:// or https:// and a host")
	}
	return Address{u.Scheme + "://" + strings.ToLower(u.Host) + strings.TrimRight(u.EscapedPath(), "/"), u.User}, nil
}

// Basic is the function of that name, but prefers what the address itself holds.
func (a Address) Basic(user string, password config.Secret) Credentials {
	if a.user != nil {
		user = a.user.Username()
		if given, ok := a.user.Password(); ok {
			password = config.Secret(given)
		}
	}
	return Basic(user, password)
}

// Credentials are the value of an Authorization header. The zero value is none.
type Credentials struct {
	header  config.Secret
	secrets []config.Secret
}

// Basic returns credentials for basic authentication, or none if both are empty.
func Basic(user string, password config.Secret) Credentials {
	if user == "" && password == "" {
		return Credentials{}
	}
	return Token("Basic", config.Secret(base64.StdEncoding.EncodeToString([]byte(user+":"+string(password)))), password)
}

// Token returns credentials of a scheme such as Bearer, or none for an empty token.
// Sources are the secrets that the token was made from.
func Token(scheme string, token config.Secret, sources ...config.Secret) Credentials {
	if token == "" {
		return Credentials{}
	}
	return Credentials{config.Secret(scheme+" ") + token, append([]config.Secret{token}, sources...)}
}

// IsZero reports whether there are no credentials.
func (c Credentials) IsZero() bool { return c.header == "" }

// Authorize sets the Authorization header, if there are credentials.
func (c Credentials) Authorize(header http.Header) {
	if !c.IsZero() {
		header.Set("Authorization", string(c.header))
	}
}

// Mask hides the credentials in a server's reply, should it repeat them.
func (c Credentials) Mask(text string) string { return Mask(text, c.secrets...) }

// Mask hides secrets in text.
func Mask(text string, secrets ...config.Secret) string {
	for _, secret := range secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, string(secret), secret.String())
		}
	}
	return text
}

// ValidateHTTP lists what is wrong with the settings CAFile and Timeout.
func ValidateHTTP(caFile config.Path, timeout time.Duration) (problems config.Problems) {
	if timeout < 0 {
		problems = append(problems, config.Problem{Key: "Timeout", Message: "cannot be negative; use a duration such as 30s"})
	}
	if _, err := Trust(caFile); err != nil {
		problems = append(problems, config.Problem{Key: "CAFile", Message: err.Error()})
	}
	return problems
}

// Trust returns TLS settings that trust the authorities in caFile, or for none the system's.
func Trust(caFile config.Path) (*tls.Config, error) {
	settings := &tls.Config{MinVersion: tls.VersionTLS12}
	if caFile == "" {
		return settings, nil
	}
	pem, err := os.ReadFile(string(caFile))
	if err != nil {
		return nil, err
	}
	settings.RootCAs = x509.NewCertPool()
	if !settings.RootCAs.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate; it should have a line BEGIN CERTIFICATE", caFile)
	}
	return settings, nil
}
