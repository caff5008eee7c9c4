package admin

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/tablefeed/tablefeed/internal/config"
)

// A token that users put in the file must be hard to guess, and fit in a header.
var goodToken = regexp.MustCompile(`^[!-~]{20,}$`)

func tokenFile(settings config.Connector) string {
	return filepath.Join(string(settings.StateDirectory), "admin.token")
}

func ensureToken(settings config.Connector, log *slog.Logger) (string, error) {
	file, err := os.OpenFile(tokenFile(settings), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		_, err = file.WriteString(rand.Text() + "\n")
		if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
			_ = os.Remove(file.Name())
		}
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return "", usagef("make the token: %w; check StateDirectory", err)
	}
	return ReadToken(settings, log)
}

// ReadToken returns the token, and takes from other users any right to its file. It
// makes none: a file made by root would lock the service's own user out.
func ReadToken(settings config.Connector, log *slog.Logger) (string, error) {
	path := tokenFile(settings)
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", usagef("there is no token yet; tablefeed run makes %s when it starts", path)
	} else if err != nil {
		return "", usagef("read the token: %w; act as the user who owns that file", err)
	}
	// On Windows the mode says nothing, and the file has the rights of its folder.
	if info, err := os.Stat(path); err == nil && info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
		if err := os.Chmod(path, 0o600); err != nil {
			return "", usagef("other users have rights to the token: %w; give it the mode 600", err)
		}
		log.Warn("other users had rights to the token, and now have none; for a new token, remove the file and restart", "token_file", path)
	}
	token := strings.TrimSpace(string(content))
	if !goodToken.MatchString(token) {
		return "", usagef("%s must hold 20 to 1000 ASCII characters without a space; remove it, and tablefeed run makes a new one", path)
	}
	return token, nil
}
