package config

import (
	"encoding"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A setting is the declaration of one key: a struct field and its tags.
type setting struct {
	key      string
	field    reflect.StructField
	fallback string
	required bool
	oneOf    []string
	min, max string
	help     string
}

// settingsOf lists the settings of the struct that target points to.
func settingsOf(target any) []setting {
	var settings []setting
	for _, field := range reflect.VisibleFields(reflect.TypeOf(target).Elem()) {
		tag := field.Tag
		if tag.Get("ini") == "" {
			continue
		}
		settings = append(settings, setting{
			key:      tag.Get("ini"),
			field:    field,
			fallback: tag.Get("default"),
			required: tag.Get("required") == "true",
			oneOf:    strings.FieldsFunc(tag.Get("oneof"), func(r rune) bool { return r == ',' }),
			min:      tag.Get("min"),
			max:      tag.Get("max"),
			help:     tag.Get("help"),
		})
	}
	return settings
}

func keysOf(settings []setting) []string {
	keys := make([]string, len(settings))
	for i, s := range settings {
		keys[i] = s.key
	}
	return keys
}

func (s setting) in(target any) reflect.Value {
	return reflect.ValueOf(target).Elem().FieldByIndex(s.field.Index)
}

func (s setting) isList() bool {
	return s.field.Type.Kind() == reflect.Slice && !s.isUnmarshaler()
}

func (s setting) isUnmarshaler() bool {
	return reflect.PointerTo(s.field.Type).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// itemType is the type of the value, or of each item of a list.
func (s setting) itemType() reflect.Type {
	if s.isList() {
		return s.field.Type.Elem()
	}
	return s.field.Type
}

// set stores a value as written in the file, or the default if it is empty, and
// reports whether it was not. After an error the field holds the default. Paths
// start from dir.
func (s setting) set(target any, written, dir string) (given bool, err error) {
	field := s.in(target)
	field.SetZero()
	if given, err = s.decode(field, written, dir); given && err == nil {
		return true, nil
	}
	field.SetZero()
	_, declared := s.decode(field, s.fallback, dir)
	return false, errors.Join(err, declared)
}

func (s setting) decode(field reflect.Value, written, dir string) (given bool, err error) {
	if !s.isList() {
		return s.decodeItem(field, written, dir)
	}
	// The list is split first, so that a comma from the environment is only text.
	for _, text := range splitList(written) {
		item := reflect.New(s.itemType()).Elem()
		given, err := s.decodeItem(item, text, dir)
		if err != nil {
			return false, err
		}
		if given {
			field.Set(reflect.Append(field, item))
		}
	}
	return field.Len() > 0, nil
}

func (s setting) decodeItem(into reflect.Value, written, dir string) (given bool, err error) {
	text, err := Expand(written, dir)
	if err != nil || text == "" {
		return false, err
	}
	shown, quotable := s.show(written)
	if u, ok := into.Addr().Interface().(encoding.TextUnmarshaler); ok {
		// The type's own message may quote the text.
		if err = u.UnmarshalText([]byte(text)); err != nil && (!quotable || text != written) {
			err = fmt.Errorf("%s is not valid. %s", shown, strings.TrimSuffix(s.help, "."))
		}
	} else if err = s.store(into, text, dir); err != nil {
		err = fmt.Errorf("%s %w", shown, err)
	}
	if err != nil {
		return false, fmt.Errorf("%w%s", err, commentHint(written))
	}
	return true, nil
}

// show returns what an error may say for a value.
func (s setting) show(written string) (shown string, quotable bool) {
	if s.itemType() == reflect.TypeFor[Secret]() {
		return "the value", false
	}
	return show(written)
}

// store's errors complete a sentence whose subject is the value.
func (s setting) store(into reflect.Value, text, dir string) error {
	if len(s.oneOf) > 0 {
		i := slices.IndexFunc(s.oneOf, func(choice string) bool { return strings.EqualFold(choice, text) })
		if i < 0 {
			return fmt.Errorf("is not allowed; use %s", alternatives(s.oneOf))
		}
		text = s.oneOf[i]
	}
	switch into.Kind() {
	case reflect.String:
		if into.Type() == reflect.TypeFor[Path]() && !filepath.IsAbs(text) {
			text = filepath.Join(dir, text)
		}
		into.SetString(text)
	case reflect.Bool:
		if !isTrue.MatchString(text) && !isFalse.MatchString(text) {
			return errors.New("is neither true nor false; write one of the two")
		}
		into.SetBool(isTrue.MatchString(text))
	case reflect.Int, reflect.Int64:
		return s.storeNumber(into, text)
	default:
		return fmt.Errorf("cannot be stored in a setting of type %s", into.Type())
	}
	return nil
}

func (s setting) storeNumber(into reflect.Value, text string) error {
	n, err := parseNumber(into.Type(), text)
	if err != nil {
		return err
	}
	if least, err := parseNumber(into.Type(), s.min); err == nil && n < least {
		return fmt.Errorf("is too small; the least is %s", s.min)
	}
	if most, err := parseNumber(into.Type(), s.max); err == nil && n > most {
		return fmt.Errorf("is too large; the most is %s", s.max)
	}
	into.SetInt(n)
	return nil
}

func parseNumber(t reflect.Type, text string) (int64, error) {
	switch t {
	case reflect.TypeFor[Size]():
		size, err := parseSize(text)
		return int64(size), err
	case reflect.TypeFor[time.Duration]():
		d, err := time.ParseDuration(text)
		if err != nil || d < 0 {
			return 0, errors.New("is not a duration; write a number with its unit, such as 500ms, 30s or 5m")
		}
		return int64(d), nil
	}
	n, err := strconv.ParseInt(text, 10, t.Bits())
	if err != nil {
		return 0, errors.New("is not a whole number, or is far too large; write digits only")
	}
	return n, nil
}
