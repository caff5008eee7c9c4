package connector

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
		for _, doc := range d.routing.Documents {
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
