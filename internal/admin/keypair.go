package admin

import (
	"bytes"
	"crypto/tls"
	"errors"
	"log/slog"
	"os"
	"sync"
)

// A keyPair is a certificate that follows its files. To read them costs less than a handshake.
type keyPair struct {
	certificateFile, keyFile string
	log                      *slog.Logger

	mu               sync.Mutex
	certificate, key []byte // of current
	current          *tls.Certificate
	complained       bool
}

func (p *keyPair) refresh() error {
	certificate, certificateErr := os.ReadFile(p.certificateFile)
	key, keyErr := os.ReadFile(p.keyFile)
	if err := errors.Join(certificateErr, keyErr); err != nil || p.current != nil && bytes.Equal(certificate, p.certificate) && bytes.Equal(key, p.key) {
		return err
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err == nil {
		p.certificate, p.key, p.current = certificate, key, &pair
	}
	return err
}

// get keeps to the last good pair, since a renewal writes one file before the other.
func (p *keyPair) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	err := p.refresh()
	if err != nil && !p.complained {
		p.log.Warn("TLSCertificate and TLSKey have changed, but cannot be used; the old certificate goes on", "error", err)
	}
	p.complained = err != nil
	return p.current, nil
}
