//go:build unix

package local

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	embeddedpostgres "github.com/fergusstrange/embedded-postgres/v2"
)

const (
	binVariable = "RETAIND_POSTGRES_BIN"
	oldestMajor = 15
)

// An installation is a directory with postgres and initdb.
type installation struct {
	bin     string
	release func() error // nil unless downloaded
}

// findPostgres returns programs of the given major version, which must match any existing
// data. An empty version means any that is supported.
func findPostgres(ctx context.Context, major string) (installation, error) {
	if bin := os.Getenv(binVariable); bin != "" {
		bin, err := filepath.Abs(bin)
		if err == nil {
			err = checkPrograms(ctx, bin, major)
		}
		if err != nil {
			return installation{}, fmt.Errorf("%s: %w", binVariable, err)
		}
		return installation{bin: bin}, nil
	}
	return firstOrDownload(ctx, installedDirs(ctx), embeddedpostgres.DownloadProvider{}, major)
}

func firstOrDownload(ctx context.Context, dirs iter.Seq[string], from embeddedpostgres.DownloadProvider, major string) (installation, error) {
	for bin := range dirs {
		if checkPrograms(ctx, bin, major) == nil {
			return installation{bin: bin}, nil
		}
	}
	if err := ctx.Err(); err != nil {
		return installation{}, err
	}
	downloaded, err := download(ctx, from, major)
	if err != nil {
		wanted := fmt.Sprintf("Postgres %d or later", oldestMajor)
		if major != "" {
			wanted = "Postgres " + major + ", which wrote the data,"
		}
		return installation{}, fmt.Errorf("%s is not installed and could not be downloaded (%w): set %s to its bin directory, or install it with: %s",
			wanted, err, binVariable, installCommand(major))
	}
	return downloaded, nil
}

// installedDirs yields the places to try, the user's own choice first.
func installedDirs(ctx context.Context) iter.Seq[string] {
	return func(yield func(string) bool) {
		if path, err := exec.LookPath("postgres"); err == nil {
			if path, err = filepath.EvalSymlinks(path); err == nil && !yield(filepath.Dir(path)) {
				return
			}
		}
		out, err := exec.CommandContext(ctx, "pg_config", "--bindir").Output()
		if err == nil && !yield(strings.TrimSpace(string(out))) {
			return
		}
		for _, pattern := range []string{
			"/usr/lib/postgresql/*/bin",
			"/usr/pgsql-*/bin",
			"/opt/homebrew/opt/postgresql*/bin",
			"/usr/local/opt/postgresql*/bin",
			"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
			"/Applications/Postgres.app/Contents/Versions/*/bin",
			"/usr/local/pgsql/bin",
		} {
			dirs, _ := filepath.Glob(pattern) // fails only for a malformed pattern
			for _, dir := range slices.Backward(dirs) {
				if !yield(dir) {
					return
				}
			}
		}
	}
}

var versionOutput = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

func checkPrograms(ctx context.Context, bin, major string) error {
	if _, err := exec.LookPath(filepath.Join(bin, "initdb")); err != nil {
		return err
	}
	out, err := exec.CommandContext(ctx, filepath.Join(bin, "postgres"), "--version").Output()
	if err != nil {
		return fmt.Errorf("run postgres in %s: %w", bin, err)
	}
	match := versionOutput.FindStringSubmatch(string(out))
	if match == nil {
		return fmt.Errorf("postgres in %s does not tell its version", bin)
	}
	if major != "" && match[1] != major {
		return fmt.Errorf("%s has Postgres %s, but the data was written by Postgres %s", bin, match[1], major)
	}
	if found, _ := strconv.Atoi(match[1]); found < oldestMajor {
		return fmt.Errorf("%s has Postgres %d, but retaind needs %d or later", bin, found, oldestMajor)
	}
	return nil
}

func download(ctx context.Context, from embeddedpostgres.DownloadProvider, major string) (installation, error) {
	version, ok := map[string]embeddedpostgres.PostgresVersion{
		"15": embeddedpostgres.V15,
		"16": embeddedpostgres.V16,
		"17": embeddedpostgres.V17,
		"18": embeddedpostgres.V18,
	}[cmp.Or(major, "18")]
	if !ok {
		return installation{}, fmt.Errorf("no download of version %s is known", major)
	}
	got, err := from.Acquire(ctx, embeddedpostgres.BinaryRequest{Version: version, GOOS: runtime.GOOS, GOARCH: runtime.GOARCH})
	if err != nil {
		return installation{}, err
	}
	return installation{bin: filepath.Join(got.Dir, "bin"), release: got.Release}, nil
}

func installCommand(major string) string {
	if runtime.GOOS == "darwin" {
		return "brew install postgresql@" + cmp.Or(major, "18")
	}
	return strings.TrimSuffix("sudo apt-get install postgresql-"+major, "-")
}
