package database

import "testing"

func TestHasRowCannotWrite(t *testing.T) {
	eachRoute(t, routes, func(t *testing.T, _, address string) {
		db := open(t, address, Options{})
		must(db.ExecContext(t.Context(), "CREATE TABLE e (id int)"))(t)
		for _, want := range []bool{false, true} {
			if got := must(db.HasRow(t.Context(), "SELECT 1 FROM e"))(t); got != want {
				t.Errorf("got %v, want %v", got, want)
			}
			must(db.ExecContext(t.Context(), "INSERT INTO e VALUES (1)"))(t)
			_, err := db.HasRow(t.Context(), "DELETE FROM e")
			wantFault(t, "a write", err, Rejected)
		}
	})
}
