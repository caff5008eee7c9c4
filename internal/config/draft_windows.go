package config

import (
	"io/fs"
	"os"
)

// On Windows a new file takes its rights from its folder, and a folder can be
// neither synced nor locked.

func keepOwner(*os.File, fs.FileInfo) error { return nil }
func syncFolder(string) error               { return nil }
func lockFolder(string) (unlock func())     { return func() {} }
