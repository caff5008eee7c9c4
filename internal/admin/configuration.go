package admin

import (
	"net/http"

	"github.com/tablefeed/tablefeed/connector"
)

func (a *api) reload(r *http.Request) (any, error) { return a.service.Reload(r.Context()) }

func (a *api) documents(*http.Request) (any, error) {
	brokers, err := a.service.Connector().Documents()
	return object{"brokers": append([]connector.BrokerDocuments{}, brokers...)}, err
}

func (a *api) saveDocuments(r *http.Request) (any, error) {
	broker, err := decode[connector.BrokerDocuments](r)
	if err != nil {
		return nil, err
	}
	return a.service.SaveDocuments(r.Context(), broker)
}
