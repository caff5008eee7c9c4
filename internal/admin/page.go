package admin

import "embed"

// assets are the page's files, served as they are.
//
//go:embed page
var assets embed.FS
