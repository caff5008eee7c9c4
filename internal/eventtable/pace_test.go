package eventtable

import (
	"testing"
	"testing/synctest"
	"time"
)

// Each page takes a millisecond to read. The sink is quick for 1,000 pages, and then takes its time.
func TestAReadRunsAheadWithinASecondOfASlowdown(t *testing.T) {
	for perPage, want := range map[time.Duration]int{8 * time.Millisecond: 2000, 109 * time.Millisecond: 1010, time.Minute: 1001} {
		synctest.Test(t, func(t *testing.T) {
			pages := make(chan *page)
			go func() {
				taken := 0
				for range pages {
					if taken++; taken > 1000 {
						time.Sleep(perPage)
					}
				}
			}()
			pace, handed := newPacer(false), 0
			for ; handed < 2000 && pace.handOver(pages, nil); handed++ {
				time.Sleep(time.Millisecond)
			}
			if handed != want {
				t.Errorf("at %s a page, %d were handed over; want %d", perPage, handed, want)
			}
			close(pages)
			time.Sleep(perPage)
		})
	}
}
