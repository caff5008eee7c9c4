package config

import "slices"

// hoist moves into [FetchTasks] what tasks inherit from [Ingestion], [Connector]
// and [Default], where the nearer section wins, and gives [Connector] its part of
// [Default]. It returns the keys of [Default] that apply to neither.
func (l *loader) hoist(list, own, ingestion, defaults *section) (skipped []string) {
	for _, key := range rivals(scheduleKey) {
		if own.has(key) && own.has(scheduleKey) {
			l.report(own.name, key, "%s", besideSchedule)
		}
	}
	// inherit returns the keys of from that apply. Its rivals in the same section
	// do not cancel a key, so that the two are reported.
	inherit := func(into, from *section, applies func(key string) bool) (keys []string) {
		var entries []entry
		for _, e := range from.entries {
			if !applies(e.key) {
				continue
			}
			keys = append(keys, e.key)
			if e.section = from.name; !into.overrides(e.key) && (from != defaults || !own.overrides(e.key) || !declaresSchedule(e.key)) {
				entries = append(entries, e)
			}
		}
		into.entries = append(into.entries, entries...)
		into.faulty = into.faulty || from.faulty
		return keys
	}
	ingestion.remove(inherit(list, ingestion, isIDOLSetting))
	own.remove(inherit(list, own, isIDOLSetting))
	defaults.remove(inherit(list, defaults, func(key string) bool { return isIDOLSetting(key) || declares(&Task{}, key) }))
	defaults.remove(inherit(own, defaults, func(key string) bool { return declares(&Connector{}, key) }))

	known := keysOf(slices.Concat(settingsOf(&Task{}), settingsOf(&Connector{}), settingsOf(&idolSettings{})))
	for i, e := range defaults.entries {
		// What follows an empty value may be a secret that slipped onto its own line.
		if _, near := nearest(e.key, known); near || i > 0 && defaults.entries[i-1].value == "" || e.value == "" || e.value[0] == '=' {
			l.unknownKey(defaults, i, known, false)
		} else {
			skipped = append(skipped, e.key)
		}
	}
	return skipped
}

func declaresSchedule(key string) bool {
	return fold(key) == fold(scheduleKey) || slices.Contains(rivals(key), scheduleKey)
}

// requireSink keeps documents that IDOL would have had from going to the embedded
// index only because nothing says otherwise.
func (l *loader) requireSink(st statuses) {
	if !l.foreign || st[sinkKey] != absent {
		return
	}
	if st[sinkKey] = failed; !l.misdirected {
		l.misdirected = true
		l.report(fetchTasks, sinkKey, "is missing, and an IDOL connector would send to CFS; "+addSink+". For the embedded index, write Sink= with no value", "HOST:ACIPORT", "NAME")
	}
}
