package connector

import (
	"errors"
	"strings"

	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/state"
)

// Settings reads [Connector], whatever is wrong with the other sections. Beside
// an error it returns what could be read.
func Settings(path string) (config.Connector, error) {
	loaded, err := config.Load(path, sinkSettings())
	if loaded == nil {
		return config.Connector{}, &UsageError{err}
	}
	for _, problem := range flatten(err) {
		if p, ok := errors.AsType[config.Problem](problem); ok && strings.EqualFold(p.Section, "Connector") && p.Key != "StateConnectionString" {
			return loaded.Connector, &UsageError{p}
		}
	}
	return loaded.Connector, nil
}

// Settings returns [Connector].
func (c *Connector) Settings() config.Connector { return c.config.Connector }

// IsConflict reports whether err means that someone else came first.
func IsConflict(err error) bool {
	return errors.Is(err, errStandby) || errors.Is(err, ErrFileChanged) ||
		errors.Is(err, state.ErrSubscriptionChanged) || errors.Is(err, state.ErrSubscriberID)
}

type (
	// Choices are the names that a subscription, a search or a filter can use.
	Choices struct {
		Brokers     []BrokerChoice  `json:"brokers"`
		Services    []ServiceChoice `json:"services"`
		RunAs       string          `json:"run_as"` // the default user
		Connections []string        `json:"connections"`
		Indexes     []string        `json:"indexes"`
		Outcomes    []string        `json:"outcomes"`
	}

	// A BrokerChoice is a broker, with the documents that may be written to it.
	BrokerChoice struct {
		Name      string   `json:"name"`
		Events    bool     `json:"events"`
		Documents []string `json:"documents"`
	}

	// A ServiceChoice is a service, with the users who may call it.
	ServiceChoice struct {
		Name  string   `json:"name"`
		Users []string `json:"users"`
	}
)

// Choices lists what the configuration offers. No list is nil.
func (c *Connector) Choices() Choices {
	_, indexes := c.indexes()
	choices := Choices{
		Brokers: []BrokerChoice{}, Services: []ServiceChoice{}, RunAs: c.config.Connector.RunAsUser,
		Connections: append([]string{}, taskNames(c.tasks)...), Indexes: append([]string{}, indexes...), Outcomes: Outcomes,
	}
	for _, d := range c.brokers() {
		_, err := eventBroker(d)
		choice := BrokerChoice{Name: d.name, Events: err == nil, Documents: []string{}}
		for _, doc := range c.config.Sinks[d.name].Settings.(interface{ Routing() *config.Broker }).Routing().Documents {
			if doc.Write {
				choice.Documents = append(choice.Documents, doc.Name)
			}
		}
		choices.Brokers = append(choices.Brokers, choice)
	}
	for _, service := range c.config.Services {
		choices.Services = append(choices.Services, ServiceChoice{service.Name, service.AllowUsers})
	}
	return choices
}
