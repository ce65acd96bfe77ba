// Package console holds the built Agent Console. `make console-build` writes it.
package console

import (
	"embed"
	"io/fs"
)

//go:embed dist
var built embed.FS

// Files returns the console's pages and assets, with index.html at the root.
func Files() (fs.FS, error) { return fs.Sub(built, "dist") }
