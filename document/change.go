package document

import "encoding/hex"

// An Op is what a Change does to its document. The order of the constants is
// the order in which tasks of these kinds run.
type Op uint8

const (
	// Add creates the document or replaces it.
	Add Op = iota
	// Update changes the stored document as Merge describes.
	Update
	// Remove deletes the document. A missing one is fine.
	Remove
)

var opNames = [...]string{"add", "update", "remove"}

func (op Op) String() string { return opNames[op] }

// ContentField is the field whose change makes an update a replacement.
const ContentField = "DRECONTENT"

// A Format is a syntax in which a document is written.
type Format uint8

// The formats of templates. A task without a template has FormatJSON.
const (
	FormatJSON Format = iota
	FormatIDX
	FormatXML
)

var formatNames = [...]string{"json", "idx", "xml"}

func (f Format) String() string { return formatNames[f] }

// A Change is one operation on one document. Its bytes are reused once the sink
// has returned, so a sink copies what it keeps.
type Change struct {
	Op Op
	// Reference names the document. It is valid UTF-8 and never empty.
	Reference string
	// Fields is the document as a valid JSON object in UTF-8, on one line, with
	// no key twice at the top level and without the reference. It is nil for Remove.
	Fields []byte
	// Clear lists the fields of an Update's template that rendered nothing.
	Clear []string
	// XML is the output of an XML template, for sinks that pass it on as it is.
	XML []byte
	// Patches take the place of Fields where an event updates by key. Reference
	// then stands for the search.
	Patches []Patch

	// Origin is shared by the changes of one task. A sink copes with nil.
	Origin *Origin
	// ID is set for a sink that asks for it. It is the same when the event is sent
	// again, and differs between events.
	ID EventID
}

// An Origin says where changes come from.
type Origin struct {
	Task string
	// Format is the syntax of the task's template.
	Format Format
	// Document or EventType says what a broker is to send the changes as.
	Document, EventType string
	// Queue or Topic, if set, takes the place of the document's own queue.
	Queue, Topic string
	// User, if set, is in whose name a service is called.
	User *User
}

// A User has a Password, a BearerToken or neither.
type User struct{ Name, Password, BearerToken string }

// An EventID lets a receiver tell a repeat from a new event.
type EventID [16]byte

// String returns 32 hexadecimal digits.
func (id EventID) String() string { return hex.EncodeToString(id[:]) }
