package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	noLua   = "scripts in Lua are not run; do the script's work in the SQL or the template, then remove this"
	addSink = "add a section [IDOL] with Type=idol, URL=http://HOST:INDEXPORT, ACIURL=http://%s and Database=%s, and Sink=IDOL to [FetchTasks]"
)

func anyOf(pattern string) *regexp.Regexp { return regexp.MustCompile(`(?i)^(` + pattern + `)$`) }

var (
	// foreignSections mean nothing here. The keys tell one of IDOL's from a section
	// that somebody expects to have an effect.
	foreignSections = []struct{ name, keys *regexp.Regexp }{
		{anyOf(`Server`), anyOf(`Port|Threads|\w+Clients|SSLConfig|MaxInputString|MaxFileUploadSize|XSLTemplates`)},
		{anyOf(`Service`), anyOf(`(Service)?Port|Service\w+|\w+Clients|SSLConfig`)},
		{anyOf(`License`), anyOf(`LicenseServer\w+|Full|Holder|Key`)},
		{anyOf(`Logging`), anyOf(`\d+|Log\w+`)},
		{anyOf(`AuthorizationRoles`), anyOf(`\d+`)},
		{anyOf(`Actions|Fetch`), anyOf(`Async\w+|MaximumThreads|MaximumQueueSize|ResultsStorage\w+|On(Start|Finish|Error)\w*`)},
		{anyOf(`Paths`), anyOf(`\w+(Path|Directory)`)},
		// Log streams, roles and TLS settings have names of the user's choice.
		{anyOf(`.*`), anyOf(`LogFile|LogTypeCSVs|StandardRoles|SSLMethod`)},
	}

	// foreignKeys tune the IDOL connector's process, and no document depends on them.
	foreignKeys = anyOf(`\w*Threads|Datastore\w+|SynchronizeKeepDatastore|TempDirectory|KeepTempFiles|TaskMaxDuration|` +
		`Ingest(BatchSize|CheckFinished|KeepFiles|SendByType|SharedPath|DelayMS)|IndexBatchSize|IndexTimeInterval|` +
		`Log(Level|Directory|File|Echo|Time|MaxSizeKBs|HistorySize|ArchiveDirectory|TypeCSVs)|LicenseServer\w+|\w+Clients|EnableViewServer`)

	// idolLogLevels tell IDOL's LogLevel from the setting of [Connector].
	idolLogLevels = anyOf(`always|normal|full`)

	isTrue, isFalse = anyOf(`true|yes|y|on|1`), anyOf(`false|no|n|off|0`)

	cfsKeys = anyOf(`Ingest(erType|Host|Port|DataPort|SSLConfig|ConfigSection|ConnectorConfigSection)`)

	// refusals change the documents or their destination, unless the value is harmless.
	// The first that matches counts.
	refusals = []struct {
		keys, harmless *regexp.Regexp
		message        string
	}{
		{anyOf(`\w*Lua\w*|(Pre|Post)\d+`), nil, noLua},
		{anyOf(`EnableIngestion`), isTrue, "would delete events whose documents go nowhere; remove it and name a sink in Sink. To pause a task, set EnableScheduledTasks=false"},
		{anyOf(`IngestEnable(Adds|Updates|Deletes)`), isTrue, "would delete events without delivering them; remove it, and leave those events out of the SQL"},
		{anyOf(`IndexDatabase|DREDBNAME`), nil, "is a setting of the sink here; remove it, and set Database to its value in a sink's section with Type=idol"},
		{anyOf(`(Enable)?MappedSecurity|Security(Type|Field)|EncryptACL\w*|GroupServer\w+`), isFalse, "security information is not added to documents; write those fields in the template, then remove this"},
		{anyOf(`EnableFieldNameStandardization|FieldNameDictionary\w+`), isFalse, "field names are not standardized; write the names that you want in the template, then remove this"},
		{anyOf(`EnableExtraction|Keyview\w+|Ingest\w+|EnableIndexing|Indexer\w+`), isFalse, "changes the documents or where they go, and is not supported; see docs/migration.md, then remove it"},
	}
)

// adopt turns the file of an IDOL connector into one of ours. It skips what means
// nothing here, refuses what cannot be done, and moves what tasks inherit from
// other sections into [FetchTasks].
func (l *loader) adopt(list *section, tasks []*section) (notes []string) {
	// A task, a sub-table or a sink may have any name.
	free := func(s *section) bool {
		return s != nil && !s.used && s != list && !s.has(joinOnKey) && !s.has(typeKey)
	}
	shared := func(name string) *section {
		if s := l.section(name); free(s) {
			s.used = true
			return s
		}
		return &section{}
	}
	own := l.section(connector)
	own.used = true
	ingestion, indexing, defaults := shared("Ingestion"), shared("Indexing"), shared("Default")

	var sections, keys []string
	for _, s := range l.sections {
		if free(s) && s.isForeign() {
			s.used, sections = true, append(sections, "["+s.name+"]")
			for _, e := range s.entries {
				if part := l.section(e.value); isPosition(e.key) && free(part) {
					part.used, sections = true, append(sections, "["+part.name+"]")
				}
			}
		}
	}
	l.foreign = len(sections) > 0 || ingestion.used || indexing.used
	l.refuseIndexers(indexing)
	for _, s := range append([]*section{own, ingestion, indexing, defaults, list}, tasks...) {
		keys = append(keys, l.sift(s)...)
	}
	keys = append(keys, l.hoist(list, own, ingestion, defaults)...)
	for _, s := range []*section{ingestion, indexing} {
		for i := range s.entries {
			l.unknownKey(s, i, idolKeys, false)
		}
	}

	if len(sections) > 0 {
		notes = append(notes, "skipped sections that mean nothing to tablefeed: "+strings.Join(sections, ", "))
	}
	if slices.Sort(keys); len(keys) > 0 {
		notes = append(notes, "skipped settings that mean nothing to tablefeed: "+strings.Join(slices.CompactFunc(keys, strings.EqualFold), ", "))
	}
	return notes
}

func (s *section) isForeign() bool {
	for _, known := range foreignSections {
		if known.name.MatchString(s.name) && slices.ContainsFunc(s.entries, func(e entry) bool { return known.keys.MatchString(e.key) }) {
			return true
		}
	}
	return false
}

// refuseIndexers says which sink replaces each server that the connector indexes
// into. It cannot be made for the user, since the file lacks the index port.
func (l *loader) refuseIndexers(indexing *section) {
	const key = "IndexerSections"
	e, ok := indexing.find(key)
	if !ok || len(splitList(e.value)) == 0 {
		return
	}
	for _, name := range splitList(e.value) {
		server := l.section(name)
		if server == nil {
			server = &section{}
		}
		server.used = !server.has(typeKey) || server.used
		value := func(key, fallback string) string {
			if e, _ := server.find(key); e.value != "" && !looksSecret.MatchString(e.value) {
				return e.value
			}
			return fallback
		}
		l.report(indexing.name, key, "indexing is set up as a sink here; remove [%s] and the sections that it names, "+addSink,
			indexing.name, value("Host", "HOST")+":"+value("Port", "ACIPORT"), value("DatabaseName", "NAME"))
		l.misdirected = true
	}
	indexing.entries = nil
}

// sift takes from s the keys that only IDOL knows, and returns those that are
// harmless. It reports the others.
func (l *loader) sift(s *section) (skipped []string) {
	var gone []string
	var cfs []entry
	for _, e := range s.entries {
		switch message, known := l.verdict(e); {
		case !known, strings.EqualFold(s.name, connector) && strings.EqualFold(e.key, "LogLevel") && !idolLogLevels.MatchString(e.value):
			continue
		case cfsKeys.MatchString(e.key):
			cfs = append(cfs, e)
		case message != "":
			l.report(s.name, e.key, "%s", message)
			s.faulty = true
		default:
			skipped = append(skipped, e.key)
		}
		gone = append(gone, e.key)
		// EnableIngestion alone sends to a CFS on the same machine.
		l.foreign = l.foreign || strings.Contains(fold(e.key), "ingest")
	}
	if len(cfs) > 0 {
		names := make([]string, len(cfs))
		for i, e := range cfs {
			names[i] = e.key
		}
		l.report(s.name, names[0], "documents cannot be sent to CFS, NiFi or another connector; remove %s. To index straight into IDOL, without the processing that they did, %s",
			strings.Join(names, ", "), fmt.Sprintf(addSink, "HOST:ACIPORT", "NAME"))
		s.faulty, l.misdirected = true, true
	}
	s.remove(gone)
	return skipped
}

// verdict reports whether only IDOL knows e's key, and if so why it is refused.
func (l *loader) verdict(e entry) (refusal string, known bool) {
	if isIDOLSetting(e.key) {
		return "", false
	}
	if foreignKeys.MatchString(e.key) {
		return "", true
	}
	if _, near := nearest(e.key, []string{actionsKey}); near {
		return "", false
	}
	for _, r := range refusals {
		if !r.keys.MatchString(e.key) {
			continue
		}
		if value, err := Expand(e.value, l.dir); err == nil && (value == "" || r.harmless != nil && r.harmless.MatchString(value)) {
			return "", true
		}
		return r.message, true
	}
	return "", false
}
