package config

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// ReadText reads a file of at most limit bytes, saved as UTF-8 or as UTF-16 with
// a byte order mark. It returns UTF-8 without the mark and with \n as line end.
func ReadText(path Path, limit Size) (string, error) {
	raw, err := readBytes(path, limit)
	if err != nil {
		return "", err
	}
	return decodeText(path, raw, limit)
}

// readBytes stops one byte past the limit.
func readBytes(path Path, limit Size) ([]byte, error) {
	file, err := os.Open(string(path))
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, int64(limit)+1))
}

func decodeText(path Path, raw []byte, limit Size) (string, error) {
	if Size(len(raw)) > limit {
		return "", fmt.Errorf("%s is larger than the limit of %s; check that it is the right file", path, limit)
	}
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return "", fmt.Errorf("decode %s: %w", path, err)
	}
	text := strings.TrimLeft(lineEnds.Replace(string(decoded)), "\ufeff")
	if strings.Contains(text, "\x00") {
		return "", fmt.Errorf("%s holds NUL bytes, so it is binary, UTF-32, or UTF-16 without a byte order mark; save it as UTF-8", path)
	}
	wasUTF16 := !bytes.HasSuffix(raw, decoded)
	for i, line := range strings.Split(text, "\n") {
		if !utf8.ValidString(line) {
			return "", fmt.Errorf("line %d of %s is not UTF-8, but perhaps Windows-1252 (ANSI) or Latin-1; save the file as UTF-8", i+1, path)
		}
		if wasUTF16 && strings.ContainsRune(line, utf8.RuneError) {
			return "", fmt.Errorf("line %d of %s holds damaged UTF-16; mend the line and save the file as UTF-8", i+1, path)
		}
	}
	return text, nil
}
