package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/disk"
	"cryochamber/internal/host"
	"cryochamber/internal/text"
	"cryochamber/internal/tomlfile"
	"cryochamber/internal/when"
	"cryochamber/session"
	"cryochamber/templates"
)

// InitOptions fill in a new chamber's files. Any may be empty.
type InitOptions struct {
	// Config and Plan replace the starter texts.
	Config, Plan             string
	Agent, Workdir, Timezone string
	Provider                 chamber.Provider
}

// Initialized lists what Init wrote, and what it found there and kept.
type Initialized struct {
	Dir      string   `json:"dir"`
	Written  []string `json:"written"`
	Kept     []string `json:"kept"`
	Timezone string   `json:"timezone"`
}

// Init writes the starter files of a chamber in dir. It overwrites none.
func Init(ctx context.Context, h host.Host, dir string, options InitOptions) (*Keeper, Initialized, error) {
	k, err := Open(h, cmp.Or(dir, "."))
	if err != nil {
		return nil, Initialized{}, err
	}
	source, err := starterConfig(options)
	if err != nil {
		return nil, Initialized{}, err
	}
	done := Initialized{Dir: k.Chamber.Dir, Written: []string{}, Kept: []string{}}
	if err := k.Chamber.MakeDirs(); err != nil {
		return nil, done, err
	}
	// Before cryo.toml, which may hold a key.
	if ignoreFile, err := ignoreRuntimeFiles(ctx, k.Chamber); err != nil {
		return nil, done, err
	} else if ignoreFile != "" {
		done.Written = append(done.Written, ignoreFile)
	}
	for _, file := range [][2]string{
		{chamber.PlanFile, cmp.Or(options.Plan, templates.Plan)}, {chamber.NotesFile, templates.Notes}, {chamber.ConfigFile, source},
	} {
		if path := k.Chamber.Path(file[0]); disk.Exists(path) {
			done.Kept = append(done.Kept, file[0])
		} else if err := disk.Write(path, []byte(file[1])); err != nil {
			return nil, done, err
		} else {
			done.Written = append(done.Written, file[0])
		}
	}
	done.Timezone = k.Now().Location().String()
	return k, done, nil
}

func starterConfig(options InitOptions) (source string, err error) {
	source = cmp.Or(options.Config, templates.Config)
	if options.Agent != "" {
		if _, err := session.ParseCommand(options.Agent, os.Environ()); err != nil {
			return "", err
		}
	}
	if options.Timezone != "" {
		var zone *time.Location
		if zone, err = when.Zone(options.Timezone); err != nil {
			return "", err
		}
		options.Timezone = zone.String()
	}
	if options.Workdir != "" {
		// On a command line, a relative path starts from the working directory.
		here, err := chamber.At(".")
		if err != nil {
			return "", err
		}
		options.Workdir = here.Resolve(options.Workdir)
		if session.CheckWorkdir(options.Workdir) != nil {
			return "", fmt.Errorf("the workdir %s is not a directory; create it first", options.Workdir)
		}
	}
	for _, setting := range [][2]string{{"agent", options.Agent}, {"workdir", options.Workdir}, {"timezone", options.Timezone}} {
		if setting[1] != "" && err == nil {
			source, err = chamber.EditConfig(source, setting[0], setting[1])
		}
	}
	if provider := options.Provider; err == nil && (provider.Name != "" || len(provider.Env) > 0) {
		name, nameErr := tomlfile.Assignment("name", provider.Name)
		env, envErr := tomlfile.Assignment("env", provider.Env)
		source, err = source+"\n[provider]\n"+name+"\n"+env+"\n", errors.Join(nameErr, envErr)
	}
	if err == nil {
		_, err = chamber.ParseConfig(source)
	}
	return source, err
}

var runtimeFiles = []string{
	chamber.ConfigFile, chamber.StateFile, "cryo.log*", "cryo-agent.log*", chamber.PrivateDir + "/", chamber.MessagesDir + "/",
}

// ignoreRuntimeFiles tells git to leave them out, and returns the file that it
// changed, if any. In a work tree that is one that git does not track.
func ignoreRuntimeFiles(ctx context.Context, c chamber.Chamber) (string, error) {
	file, prefix := ".gitignore", "/"
	git := exec.CommandContext(ctx, "git", "rev-parse", "--is-inside-work-tree", "--show-prefix", "--git-path", "info/exclude")
	git.Dir = c.Dir
	answer, _ := git.Output()
	if lines := strings.Split(string(answer), "\n"); len(lines) > 2 && lines[0] == "true" {
		file = lines[2]
		prefix += strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(lines[1])
	}
	path := file
	if !filepath.IsAbs(file) {
		path = c.Path(file)
	}
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	content, _ := text.Decode(data)
	present, missing := strings.Split(content, "\n"), ""
	for _, pattern := range runtimeFiles {
		if !slices.Contains(present, prefix+pattern) {
			missing += prefix + pattern + "\n"
		}
	}
	if missing == "" {
		return "", nil
	}
	return file, disk.Append(path, []byte("# Cryochamber's runtime files. cryo.toml may hold keys.\n"+missing))
}
