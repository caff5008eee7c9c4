package eventtable

import "time"

const (
	firstCredit = 200 * time.Millisecond
	mostCredit  = time.Second
	// waitFactor is how many times slower than the read a sink may be, and still count as quick.
	waitFactor = 8
)

// A pacer lets a read keep pace with a quick sink, which saves a trip to the disk.
// Reading earns the time that it may wait. Little of that can be saved up, because
// an ALTER TABLE waits for the read, and holds up the deletes meanwhile.
type pacer struct {
	credit time.Duration
	since  time.Time // the last wait ended
}

// handOver reports whether a page was taken before the credit ran out.
func (p *pacer) handOver(to chan<- *page, next *page) bool {
	began := time.Now()
	if !p.since.IsZero() {
		p.credit = min(mostCredit, p.credit+waitFactor*began.Sub(p.since))
	}
	spent := time.NewTimer(p.credit)
	defer spent.Stop()
	select {
	case to <- next:
		p.since = time.Now()
		p.credit -= p.since.Sub(began)
		return true
	case <-spent.C:
		return false
	}
}
