package config

// A Secret is a setting that must appear in no log, error or page. Printing it
// shows a mask; a conversion to string gives the value.
type Secret string

const mask = "***"

func (Secret) String() string { return mask }

// GoString hides the value from the %#v verb.
func (Secret) GoString() string { return mask }

// MarshalText hides the value from JSON and from structured logs.
func (Secret) MarshalText() ([]byte, error) { return []byte(mask), nil }

// A Path is a file name. Decoding makes it absolute, from the folder of the
// configuration file.
type Path string
