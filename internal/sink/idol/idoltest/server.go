// Package idoltest is a stand-in for an IDOL server, written from the vendor's
// description of the protocol. Where that leaves a doubt, it rejects the request.
// A job has no effect until its status is asked for.
package idoltest

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Options say how the stand-in behaves.
type Options struct {
	// Databases are those that exist.
	Databases []string
	// DelayedSync leaves each job pending until a later DRESYNC.
	DelayedSync bool
	// Receive, if set, is given each added document, which is then not stored.
	Receive func(Document)
	// Status, if set, is asked before a job runs. Unless it returns Finished, that
	// is reported, and the job and those behind it wait (Queued, Paused) or it fails.
	Status func(Job) int
	// Intercept, if set, sees each request to either port first, and reports whether it has answered.
	Intercept func(http.ResponseWriter, *http.Request) bool
}

// Statuses of a job.
const (
	Finished      = -1
	DiskFull      = -2
	NoDatabase    = -4
	Queued        = -7
	Paused        = -16
	PendingCommit = -34
)

// A Job is an index action that was accepted.
type Job struct {
	ID     int
	Action string
	XML    bool
	Polls  int // how often the status of this job has been asked for

	status    int
	database  string
	processed int
	run       func(database)
}

// A Server listens on two ports of 127.0.0.1, the index port one above the ACI port.
type Server struct {
	URL, ACIURL string
	options     Options
	index, aci  *http.Server

	mu        sync.Mutex
	databases map[string]database // by name in lower case
	jobs      []*Job
	ran       int // jobs that have left the queue
	rejected  []error
}

// Start starts a server, which the caller closes.
func Start(o Options) (*Server, error) {
	aci, index, err := listen()
	if err != nil {
		return nil, err
	}
	s := &Server{URL: "http://" + index.Addr().String(), ACIURL: "http://" + aci.Addr().String(), options: o, databases: map[string]database{}}
	for _, name := range o.Databases {
		s.databases[strings.ToLower(name)] = database{}
	}
	s.index, s.aci = s.serve(index, s.serveIndex), s.serve(aci, s.serveACI)
	return s, nil
}

func listen() (aci, index net.Listener, err error) {
	for range 100 {
		address := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}
		if aci, err = net.ListenTCP("tcp", address); err != nil {
			break
		}
		address.Port = aci.Addr().(*net.TCPAddr).Port + 1
		if index, err = net.ListenTCP("tcp", address); err == nil {
			return aci, index, nil
		}
		_ = aci.Close()
	}
	return nil, nil, err
}

func (s *Server) serve(l net.Listener, answer func(*http.Request) string) *http.Server {
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.options.Intercept == nil || !s.options.Intercept(w, r) {
			fmt.Fprint(w, answer(r))
		}
	})}
	go func() { _ = server.Serve(l) }()
	return server
}

// Close stops the server.
func (s *Server) Close() {
	_ = s.index.Close()
	_ = s.aci.Close()
}

// Err returns what was wrong with the requests that the index port has rejected.
func (s *Server) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(s.rejected...)
}

// Jobs returns the jobs in the order of the queue.
func (s *Server) Jobs() (jobs []Job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, j := range s.jobs {
		jobs = append(jobs, *j)
	}
	return jobs
}

// Documents returns the fields in a database, by reference.
func (s *Server) Documents(database string) map[string][]Field {
	s.mu.Lock()
	defer s.mu.Unlock()
	documents := map[string][]Field{}
	for reference, fields := range s.databases[strings.ToLower(database)] {
		documents[reference] = slices.Clone(fields)
	}
	return documents
}

func (s *Server) serveIndex(r *http.Request) string {
	var body strings.Builder
	body.Grow(int(max(r.ContentLength, 0)))
	if _, err := io.Copy(&body, r.Body); err != nil {
		return "ERROR: " + err.Error()
	}
	j, err := s.parse(r, body.String())
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.rejected = append(s.rejected, fmt.Errorf("%.100s: %w", r.RequestURI, err))
		return "ERROR: " + err.Error()
	}
	s.jobs = append(s.jobs, j)
	j.ID, j.status = len(s.jobs), Queued
	return fmt.Sprintf("INDEXID=%d\n", j.ID)
}

func (s *Server) serveACI(r *http.Request) string {
	const reply = `<?xml version='1.0' encoding='UTF-8' ?>
<autnresponse xmlns:autn='http://schemas.autonomy.com/aci/'><response>%s</response><responsedata>%s</responsedata></autnresponse>`
	query, _ := url.ParseQuery(strings.ToLower(strings.TrimLeft(r.RequestURI, "/?")))
	s.mu.Lock()
	defer s.mu.Unlock()
	var data string
	switch query.Get("action") {
	case "getstatus":
		for _, name := range s.options.Databases {
			data += "<database><name>" + name + "</name></database>"
		}
		data = "<databases>" + data + "</databases>"
	case "indexergetstatus":
		if id, _ := strconv.Atoi(query.Get("index")); 1 <= id && id <= len(s.jobs) {
			j := s.jobs[id-1]
			j.Polls++
			s.advance(j)
			data = fmt.Sprintf("<item><id>%d</id><documents_processed>%d</documents_processed><status>%d</status><description>Status %[3]d</description></item>",
				id, j.processed, j.status)
		}
	default:
		return fmt.Sprintf(reply, "ERROR", "<error><errorstring>Action not recognized</errorstring></error>")
	}
	return fmt.Sprintf(reply, "SUCCESS", data)
}

// advance runs the queue in order, for as long as the wanted job has not ended.
func (s *Server) advance(wanted *Job) {
	for ; s.ran < len(s.jobs) && (s.ran < wanted.ID || wanted.status == PendingCommit); s.ran++ {
		j := s.jobs[s.ran]
		if j.status = Finished; s.options.Status != nil {
			j.status = s.options.Status(*j)
		}
		switch db, exists := s.databases[strings.ToLower(j.database)]; {
		case j.status == Queued, j.status == Paused:
			return
		case j.status != Finished:
		case j.Action == "DRESYNC":
			for _, earlier := range s.jobs[:s.ran] {
				if earlier.status == PendingCommit {
					earlier.status = Finished
				}
			}
		case !exists:
			j.status = NoDatabase
		default:
			if j.run(db); s.options.DelayedSync {
				j.status = PendingCommit
			}
		}
		j.run = nil
	}
}
