package config

import (
	"cmp"
	"slices"
	"strings"
)

const (
	eventHub  = "EventHub"
	brokerKey = "Broker"
	queueKey  = "Queue"
	aclsKey   = "ACLs"

	maxQueueName = 255
)

// EventHub is the [EventHub] section.
type EventHub struct {
	Broker        string   `ini:"Broker" help:"The section, with Type=amqp, from which events come. It may be left out if there is only one."`
	Queue         string   `ini:"Queue" default:"tablefeed.eventhub" help:"The durable queue in which events wait. Two configurations that share a broker need one each."`
	Sinks         []string `ini:"Sink" help:"The indexes whose documents are updated, separated by commas. The embedded index in StateDirectory if left out."`
	Username      string   `ini:"Username" help:"The name that is written to ModifiedBy in each updated document. The RunAsUser of [Connector] if left out."`
	Subscriptions string   `ini:"Subscriptions" help:"Entries of the form publisher:table:operations,DocumentType,search maps:update maps:ACL map, separated by semicolons. If empty, nothing is subscribed to and queued events are kept."`

	// ACLs is by document type in lower case. A type that lists none takes any.
	ACLs map[string][]string
}

// typeSettings is what the section named after a document type says to the hub.
type typeSettings struct {
	ACLs []string `ini:"ACLs" help:"The ACLs that an event may give to documents of this type, separated by commas. Case-sensitive. Any, if left out."`
}

// inertHubKeys are for signing in to a document server, and there is none.
var inertHubKeys = anyOf(`Password|Language|Option`)

// claimHub finds [EventHub], and takes ACLs out of every other section, because a
// document type may have the name of a task or of a broker's document.
func (l *loader) claimHub() (hub *section, acls map[string][]string) {
	if hub = l.special(eventHub); hub == nil {
		return nil, nil
	}
	hub.used = true
	acls = map[string][]string{}
	for _, s := range l.sections {
		e, found := s.find(aclsKey)
		if !found || s == hub || s == l.section(connector) || s == l.section(fetchTasks) {
			continue
		}
		var settings typeSettings
		if _, err := settingsOf(&settings)[0].set(&settings, e.value, l.dir); err != nil {
			l.report(s.name, aclsKey, "%v", err)
			hub.faulty = true
		}
		hub.faulty = hub.faulty || s.faulty // a line of the list may be lost
		acls[fold(s.name)] = settings.ACLs
		s.remove([]string{e.key})
	}
	return hub, acls
}

// readHub sets c.EventHub, unless the section has a problem.
func (l *loader) readHub(c *Config, s *section, acls map[string][]string) {
	hub := EventHub{ACLs: acls}
	l.setDefaults(s.name, &hub)
	var skipped []string
	st := l.decode(s, &hub, func(key string) bool {
		if inertHubKeys.MatchString(key) {
			skipped = append(skipped, key)
			return true
		}
		return strings.EqualFold(key, "Server")
	})
	if len(skipped) > 0 {
		c.Notes = append(c.Notes, "skipped settings of ["+s.name+"] that mean nothing to tablefeed: "+strings.Join(skipped, ", "))
	}
	if s.has("Server") {
		l.report(s.name, "Server", "events come from a broker here; remove this, add a section with Type=amqp and URL=amqp://HOST:5672/, and name it in Broker")
		st[brokerKey] = failed
	}
	if st[brokerKey] != failed {
		if hub.Broker = l.hubBroker(s, hub.Broker); hub.Broker == "" || l.sinks[hub.Broker].Broken {
			st[brokerKey] = failed
		} else if problem := queueProblem(hub.Queue, l.sinks[hub.Broker].Settings.(router).Routing()); problem != "" {
			l.report(s.name, queueKey, "%s; choose another name", problem)
			st[queueKey] = failed
		}
	}
	hub.Sinks = l.destinations(s, hub.Sinks, st, "name an index, or leave Sink out for the embedded one")
	hub.Username = cmp.Or(hub.Username, c.Connector.RunAsUser)
	if !s.faulty && !st.anyFailed() {
		c.EventHub = &hub
	}
}

// hubBroker returns the name as its header spells it, or "" after a report.
func (l *loader) hubBroker(in *section, name string) string {
	var readable []string
	for _, s := range l.brokers {
		if _, writesOnly := l.sink(s).Settings.(interface{ WritesOnly() }); !writesOnly {
			readable = append(readable, s.name)
		}
	}
	switch {
	case name != "":
		e, _ := in.find(brokerKey)
		if s := l.named(in.name, brokerKey, name, e.value); s != nil && slices.Contains(readable, s.name) {
			return s.name
		} else if s != nil {
			l.report(in.name, brokerKey, "[%s] is not a broker from which events can be read; name a section with Type=amqp", s.name)
		}
	case len(readable) == 1:
		return readable[0]
	case len(readable) == 0:
		l.report(in.name, brokerKey, "there is no broker from which to read events; add a section with Type=amqp and URL=amqp://HOST:5672/")
	default:
		l.report(in.name, brokerKey, "is missing, and there are several brokers; set it to %s", alternatives(readable))
	}
	return ""
}

// queueProblem keeps the hub from taking, and its purge from dropping, other messages.
func queueProblem(queue string, b *Broker) string {
	writes := func(d Document) bool { return d.Write && b.WriteQueueOf(d) == queue }
	switch {
	case len(queue) > maxQueueName:
		return "is longer than the 255 bytes that a broker allows"
	case strings.HasPrefix(queue, "amq."):
		return "starts with amq., which the broker keeps for itself"
	case queue == b.ErrorQueue || slices.Contains(b.ReadQueues(), queue) || slices.ContainsFunc(b.Documents, writes):
		return "is also a queue of the broker's documents"
	}
	return ""
}
