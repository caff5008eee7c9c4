package testserver

import (
	"bytes"
	"context"
	"net"
	"net/url"
	"sync"
	"testing"
)

// A Proxy relays TCP connections to a server, and plays the faults of a network.
// Its methods are safe for concurrent use.
type Proxy struct {
	URL string // the server's URL, through the proxy

	target string
	relays sync.WaitGroup

	mu       sync.Mutex
	changed  *sync.Cond
	links    map[*link]bool
	silent   bool
	cut      bool
	trigger  trigger
	silenced chan struct{}
}

// A link is the two connections of one client.
type link struct{ client, server net.Conn }

// A trigger starts a silence when a client sends its text.
type trigger struct {
	text    []byte // empty when there is no trigger
	deliver bool   // whether the text still reaches the server
}

// NewProxy starts a proxy, until the test ends, to the host and port of serverURL.
func NewProxy(t testing.TB, serverURL string) *Proxy {
	t.Helper()
	u, err := url.Parse(serverURL)
	require(t, err)
	if u.Port() == "" {
		t.Fatalf("cannot relay to %s, which has no port", u.Redacted())
	}
	listener, err := listen(t.Context(), 0)
	require(t, err)
	p := &Proxy{target: u.Host, links: map[*link]bool{}, silenced: make(chan struct{})}
	p.changed = sync.NewCond(&p.mu)
	u.Host = listener.Addr().String()
	p.URL = u.String()

	p.relays.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.relays.Go(func() { p.serve(client) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		p.Cut()
		p.relays.Wait()
	})
	return p
}

// Silence holds back everything, in both directions, on old and new connections.
// Neither end learns that the other has closed.
func (p *Proxy) Silence() { p.change(p.silence) }

// SilenceAfter starts a Silence once a client has sent text. The server gets the
// text, and the client no answer.
func (p *Proxy) SilenceAfter(text string) {
	p.change(func() { p.trigger = trigger{text: []byte(text), deliver: true} })
}

// SilenceBefore is like SilenceAfter, but the text is held back too.
func (p *Proxy) SilenceBefore(text string) {
	p.change(func() { p.trigger = trigger{text: []byte(text)} })
}

// Silenced is closed when the present or next silence begins.
func (p *Proxy) Silenced() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.silenced
}

// Cut closes every connection, drops what was held back, and closes new connections
// as they come.
func (p *Proxy) Cut() {
	p.change(func() {
		p.cut = true
		for l := range p.links {
			l.close()
		}
		clear(p.links)
	})
}

// Restore ends every fault. As on a real network, what a silence held back now
// arrives late; Cut first to lose it.
func (p *Proxy) Restore() {
	p.change(func() {
		if p.silent {
			p.silenced = make(chan struct{})
		}
		p.silent, p.cut, p.trigger = false, false, trigger{}
	})
}

func (p *Proxy) change(edit func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit()
	p.changed.Broadcast()
}

func (p *Proxy) silence() {
	if !p.silent {
		close(p.silenced)
	}
	p.silent, p.trigger = true, trigger{}
}

func (p *Proxy) serve(client net.Conn) {
	server, err := new(net.Dialer).DialContext(context.Background(), "tcp", p.target)
	if err != nil {
		client.Close()
		return
	}
	l := &link{client, server}
	p.change(func() {
		if p.cut {
			l.close()
		} else {
			p.links[l] = true
		}
	})
	p.relays.Go(func() { p.relay(l, server, client) })
	p.relay(l, client, server)
}

// relay copies one direction of the link, and closes the link at its end.
func (p *Proxy) relay(l *link, from, to net.Conn) {
	defer p.change(func() {
		l.close()
		delete(p.links, l)
	})
	buf := make([]byte, 64<<10)
	var tail []byte
	for {
		n, err := from.Read(buf)
		if from == l.client && p.triggers(&tail, buf[:n]) {
			_, _ = to.Write(buf[:n]) // An error shows again at the next read or write.
			n = 0
		}
		if !p.await(l) {
			return
		}
		if _, writeErr := to.Write(buf[:n]); writeErr != nil || err != nil {
			return
		}
	}
}

// triggers starts the silence if data completes the trigger's text, and reports whether
// data must still be delivered. tail carries a text that is split between reads.
func (p *Proxy) triggers(tail *[]byte, data []byte) (deliver bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := p.trigger
	if len(t.text) == 0 {
		*tail = nil
		return false
	}
	seen := append(*tail, data...)
	*tail = seen[max(0, len(seen)-len(t.text)+1):]
	if !bytes.Contains(seen, t.text) {
		return false
	}
	p.silence()
	return t.deliver
}

// await waits out a silence, and reports whether the link is still up.
func (p *Proxy) await(l *link) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.silent && p.links[l] {
		p.changed.Wait()
	}
	return p.links[l]
}

func (l *link) close() {
	l.client.Close()
	l.server.Close()
}
