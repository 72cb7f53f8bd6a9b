package emulator

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"runtime"
)

func fromRelease(ctx context.Context, releases string) (*Emulator, error) {
	if runtime.GOOS != "linux" {
		return nil, errors.New("it is built for Linux only")
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	binary := filepath.Join(cache, "kinespan", "spanner-emulator-"+Version+"-"+runtime.GOARCH, binaryName)
	if _, err := os.Stat(binary); err != nil {
		url := fmt.Sprintf("%s/%s/cloud-spanner-emulator_linux_%s-%s.tar.gz", releases, Version, runtime.GOARCH, Version)
		if err := download(ctx, url, binary); err != nil {
			return nil, fmt.Errorf("downloading %s: %w", url, err)
		}
	}
	return launchBinary(ctx, binary)
}

// download puts the archive's emulator at binary, whole or not at all, so
// that several processes may do it at once.
func download(ctx context.Context, url, binary string) error {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return errors.New(resp.Status)
	}

	if err := os.MkdirAll(filepath.Dir(binary), 0o755); err != nil {
		return err
	}
	part, err := os.CreateTemp(filepath.Dir(binary), "download-*")
	if err != nil {
		return err
	}
	defer os.Remove(part.Name())
	if err := errors.Join(extract(part, resp.Body), part.Chmod(0o755), part.Sync(), part.Close()); err != nil {
		return err
	}
	return os.Rename(part.Name(), binary)
}

func extract(binary io.Writer, archive io.Reader) error {
	unzipped, err := gzip.NewReader(archive)
	if err != nil {
		return err
	}
	files := tar.NewReader(unzipped)
	for {
		header, err := files.Next()
		if err != nil {
			return fmt.Errorf("looking for %s in the archive: %w", binaryName, err)
		}
		if path.Base(header.Name) != binaryName {
			continue
		}
		if _, err := io.Copy(binary, files); err != nil {
			return err
		}
		_, err = io.Copy(io.Discard, unzipped) // gzip's checksum is at the end
		return err
	}
}
