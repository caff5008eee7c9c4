package eventhub

import (
	"context"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
)

// Sink hands the Patches of a hub's changes to an index. It is no Index itself:
// two different searches may find one document, so no event may overtake another.
func Sink(index fetchtask.Patcher) fetchtask.Sink { return sink{index} }

type sink struct{ index fetchtask.Patcher }

func (s sink) Apply(ctx context.Context, changes []document.Change) ([]fetchtask.Refusal, error) {
	patches, owners := make([]document.Patch, 0, len(changes)), make([]int, 0, len(changes))
	for i, change := range changes {
		for _, patch := range change.Patches {
			patches, owners = append(patches, patch), append(owners, i)
		}
	}
	refused, err := s.index.Patch(ctx, patches)
	if err != nil {
		return nil, err
	}
	var refusals []fetchtask.Refusal
	seen := map[int]bool{}
	for _, refusal := range refused {
		if refusal.Index = owners[refusal.Index]; !seen[refusal.Index] {
			refusals, seen[refusal.Index] = append(refusals, refusal), true
		}
	}
	return refusals, nil
}
