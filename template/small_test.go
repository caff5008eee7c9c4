package template

import (
	"fmt"
	"reflect"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

func TestSmallNumbersAgreeWithDecimals(t *testing.T) {
	digits := rapid.StringMatching(`-?(0|[1-9][0-9]{0,3}|[1-9][0-9]{7,10}|300000000[01])(\.[059]{1,3}|\.0{5,8}[0-9]{1,2}|\.[0-9]{2}|e1)?`)
	operand := rapid.OneOf(rapid.Map(digits, newNumber), rapid.IntRange(-3, 10).AsAny(), rapid.Map(digits, func(s string) any {
		f, _ := strconv.ParseFloat(s, 64)
		return f
	}))
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			a, b := operand.Draw(t, "a"), operand.Draw(t, "b")
			x, _ := decimalOf(a)
			y, _ := decimalOf(b)
			if order, err := compare(a, b); err != nil || order != x.Cmp(y) {
				t.Fatalf("%v and %v compare as %d, %v", a, b, order, err)
			}
			for name := range smallOperations {
				fast, slow, helper := &machine{budget: newBudget(0, 0)}, &machine{budget: newBudget(0, 0)}, helpers()[name]
				got, err := (&compiler{machine: fast}).function(name)(a, b)
				want, wantErr := slow.guard(name, helper, reflectively(helper))(a, b)
				if !reflect.DeepEqual(got, want) || textOf(got) != textOf(want) || fmt.Sprint(err) != fmt.Sprint(wantErr) || fast.budget != slow.budget {
					t.Fatalf("%s %v %v gives %v (%v), not %v (%v)", name, a, b, got, err, want, wantErr)
				}
			}
		}
	})
}
