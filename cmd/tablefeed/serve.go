package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/tablefeed/tablefeed/connector"
	"github.com/tablefeed/tablefeed/internal/admin"
)

// serve is run as a service: with the server if Listen is set, and a reload at each hangup.
func (a *app) serve(ctx context.Context, c *connector.Connector, options connector.RunOptions, hangups <-chan os.Signal) (err error) {
	var server *admin.Server
	if c.Settings().Listen != "" {
		if server, err = admin.Listen(ctx, c.Settings(), buildVersion(), a.log); err != nil {
			return err
		}
		defer server.Close()
	}
	options.Serve = func(service *connector.Service) (stop func(), err error) {
		if server != nil {
			if err := server.Serve(service); err != nil {
				return nil, err
			}
		}
		ctx, stop := context.WithCancel(ctx)
		go func() {
			for {
				select {
				case <-hangups:
					_, _ = service.Reload(ctx) // which logs the outcome
				case <-ctx.Done():
					return
				}
			}
		}()
		return stop, nil
	}
	return a.run(ctx, c, options)
}

func (a *app) tokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Print the token of the page and the API",
		Long: `The token is made when "run" first starts with Listen set, and kept in the file
admin.token in StateDirectory. For a new one, remove that file and restart.`,
		Args: cobra.NoArgs,
	}
	link := cmd.Flags().Bool("link", false, "print a link that signs in to the page")
	cmd.RunE = func(*cobra.Command, []string) error {
		settings, err := connector.Settings(a.configPath)
		if err != nil {
			return err
		}
		if settings.Listen == "" {
			return usagef("the page is off; add Listen=127.0.0.1:7480 to [Connector], and start tablefeed run")
		}
		token, err := admin.ReadToken(settings, a.log)
		if err != nil {
			return err
		}
		if *link {
			token = admin.Link(settings, token)
		}
		_, err = fmt.Fprintln(a.stdout, token)
		return err
	}
	return cmd
}
