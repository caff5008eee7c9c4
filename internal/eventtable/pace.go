package eventtable

import "time"

const (
	firstCredit = 200 * time.Millisecond
	mostCredit  = time.Second
	// A read may wait so many times as long as it works. It is less where the
	// spool may be folded, since the trip to the disk then saves the sink work.
	waitFactor, foldingWaitFactor = 8, 3
)

// A pacer lets a read keep pace with a quick sink, which saves a trip to the disk.
// Reading earns the time that it may wait. Little of that can be saved up, because
// an ALTER TABLE waits for the read, and holds up the deletes meanwhile.
type pacer struct {
	factor time.Duration
	credit time.Duration
	since  time.Time // the last wait ended
}

func newPacer(folding bool) pacer {
	if folding {
		return pacer{factor: foldingWaitFactor, credit: firstCredit}
	}
	return pacer{factor: waitFactor, credit: firstCredit}
}

// handOver reports whether a page was taken before the credit ran out.
func (p *pacer) handOver(to chan<- *page, next *page) bool {
	began := time.Now()
	if !p.since.IsZero() {
		p.credit = min(mostCredit, p.credit+p.factor*began.Sub(p.since))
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
