package config

// BrokerDocuments is what the Documents tab shows of one broker. An edit may change
// UseDefaultQueue and Documents, and must keep Broker and Revision.
type BrokerDocuments struct {
	Broker            string  `json:"broker"`
	DefaultWriteQueue string  `json:"default_write_queue"`
	DefaultReadQueue  string  `json:"default_read_queue"`
	CanRead           bool    `json:"can_read"`
	UseDefaultQueue   bool    `json:"use_default_queue"`
	Documents         []Route `json:"documents"`
	// Available are the documents that have a section, and that this broker does not list.
	Available []Route `json:"available"`
	// Revision changes with any byte of the configuration's files.
	Revision string `json:"revision"`
}

// A Route is the settings of a Document that the Documents tab edits.
type Route struct {
	Name       string `json:"name"`
	Format     string `json:"format"` // FormatBOD or FormatJSON; in an edit, "" leaves it to the section or the name
	Write      bool   `json:"write"`
	Read       bool   `json:"read"`
	WriteQueue string `json:"write_queue"`
	ReadQueue  string `json:"read_queue"`
	Priority   int    `json:"priority"`
}

func routeOf(d Document) Route {
	return Route{d.Name, d.Format, d.Write, d.Read, d.WriteQueue, d.ReadQueue, d.Priority}
}

// ReadDocuments describes each broker of the configuration as it is on disk now.
func ReadDocuments(path string, sinkTypes map[string]func() any) ([]BrokerDocuments, error) {
	s, err := newSnapshot(path, sinkTypes, contents{})
	if err != nil {
		return nil, err
	}
	all := []BrokerDocuments{}
	for _, broker := range s.brokers {
		all = append(all, s.describe(broker))
	}
	return all, nil
}
