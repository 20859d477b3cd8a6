package dlq

import (
	"unicode/utf8"

	"github.com/gofrs/flock"

	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
)

// archiveVersion is the format of each line of an archive.
const archiveVersion = 1

// unfinishedSuffix names the empty file that lies beside an archive until its run has ended well.
const unfinishedSuffix = ".unfinished"

// record is one line. Each stands alone, so archives can be filtered, split and joined by lines.
type record struct {
	FormatVersion int    `json:"format_version"`
	Vhost         string `json:"vhost"`
	Queue         string `json:"queue"`
	Origin        Origin `json:"origin"`
	Archive
}

// recordStart is how every line that we write begins.
const recordStart = `{"format_version":`

func writeRecord(w io.Writer, vhost, queue string, m *mover.Message, origin Origin) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(record{archiveVersion, vhost, queue, origin, *newArchive(m)})
}

// readRecords gives each line with its record. It returns the size of the whole lines, and
// whether a part of one follows them, as a crash leaves.
func readRecords(file io.Reader, name string, each func(r *record, line []byte) error) (size int64, isTorn bool, err error) {
	lines := bufio.NewReader(file)
	for number := 1; ; number++ {
		line, err := lines.ReadBytes('\n')
		isLast := errors.Is(err, io.EOF)
		if err != nil && !isLast {
			return size, false, err
		}
		text := bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
		if len(text) > 0 {
			r, err := decodeRecord(text)
			if isLast && errors.Is(err, io.ErrUnexpectedEOF) && bytes.HasPrefix([]byte(recordStart), text[:min(len(text), len(recordStart))]) {
				return size, true, nil
			}
			if err == nil {
				err = each(r, line)
			}
			if err != nil {
				return size, false, fmt.Errorf("%s:%d: %w", name, number, err)
			}
		}
		size += int64(len(line))
		if isLast {
			return size, false, nil
		}
	}
}

func decodeRecord(line []byte) (*record, error) {
	// The outer field tells a body that is missing from an empty one.
	var r struct {
		record
		Body *string `json:"body"`
	}
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.UseNumber()
	err := decoder.Decode(&r)
	switch {
	case r.FormatVersion > archiveVersion:
		return nil, fmt.Errorf("this message has format version %d, and this rmqtopo reads %d: upgrade it", r.FormatVersion, archiveVersion)
	case err != nil:
		return nil, fmt.Errorf("%s: %w", notARecord, err)
	case r.FormatVersion != archiveVersion || r.BodyEncoding == "" || r.Body == nil || decoder.More():
		return nil, errors.New(notARecord)
	case !utf8.Valid(line):
		return nil, errors.New("this line is not UTF-8, as after an editor has saved it in another encoding")
	}
	r.record.Body = *r.Body
	return &r.record, nil
}

const notARecord = "this is not a message as `rmqtopo dlq archive` writes them, one on each line"

// archiveFile only ever grows, except by what was not committed.
type archiveFile struct {
	file         *os.File
	marker       *flock.Flock
	vhost, queue string
	lines        *bufio.Writer
	// committed is the size that is safely on disk, and written the size with what is not yet.
	committed, written int64
	// unsure are the last lines of an earlier run, whose messages the broker may still have.
	unsure map[[sha256.Size]byte]int
}

// inspectArchive accepts a file that is missing or empty, or one that a run on this queue has left unfinished.
func (s *Source) inspectArchive(path string) (*archiveFile, error) {
	a := &archiveFile{vhost: s.vhost(), queue: s.queue.Name, unsure: map[[sha256.Size]byte]int{}}
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		_, err = os.Stat(filepath.Dir(path))
		return a, err
	}
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file, so nothing could show that a message is safely in it", path)
	}
	isTorn, err := a.readEarlier(path)
	_, markerErr := os.Stat(path + unfinishedSuffix)
	if err != nil || info.Size() > 0 && !isTorn && markerErr != nil {
		return nil, fmt.Errorf("%s exists already, and is no unfinished archive of this queue: name a new file, as none is ever overwritten", path)
	}
	return a, nil
}

func (a *archiveFile) readEarlier(path string) (isTorn bool, err error) {
	file, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	var latest [][sha256.Size]byte
	a.committed, isTorn, err = readRecords(file, path, func(r *record, line []byte) error {
		if r.Vhost != a.vhost || r.Queue != a.queue {
			return errors.New("it is from another queue")
		}
		latest = append(latest[max(0, len(latest)+1-mover.MaxBatch):], sha256.Sum256(bytes.TrimSpace(line)))
		return nil
	})
	for _, sum := range latest {
		a.unsure[sum]++
	}
	return isTorn, err
}

// openArchive locks the marker, since two runs would write over each other's lines.
func (s *Source) openArchive(path string) (a *archiveFile, err error) {
	before, err := s.inspectArchive(path)
	if err != nil {
		return nil, err
	}
	marker := flock.New(path + unfinishedSuffix)
	if isLocked, err := marker.TryLock(); !isLocked {
		return nil, cmp.Or(err, fmt.Errorf("another archive is writing to %s: wait for it, or name a new file", path))
	}
	defer func() {
		if err != nil {
			_ = marker.Unlock()
		}
	}()
	a, err = s.inspectArchive(path)
	if err != nil || a.committed != before.committed {
		return nil, cmp.Or(err, fmt.Errorf("another archive has just written to %s: name a new file", path))
	}
	a.marker = marker
	if a.file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return nil, err
	}
	if err := cmp.Or(a.file.Chmod(0o600), a.rewind(), syncFolder(filepath.Dir(path))); err != nil {
		return nil, errors.Join(err, a.file.Close())
	}
	return a, nil
}

// syncFolder makes a new file's name last. Windows neither needs nor allows it.
func syncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// rewind drops what was not committed. The broker still has those messages.
func (a *archiveFile) rewind() error {
	if err := a.file.Truncate(a.committed); err != nil {
		return err
	}
	a.written, a.lines = a.committed, bufio.NewWriterSize(io.NewOffsetWriter(a.file, a.committed), 64<<10)
	last := []byte{'\n'}
	if a.committed > 0 {
		if _, err := a.file.ReadAt(last, a.committed-1); err != nil {
			return err
		}
	}
	if last[0] != '\n' { // A crash came between a line and its end.
		return a.write([]byte{'\n'})
	}
	return nil
}

func (a *archiveFile) write(data []byte) error {
	count, err := a.lines.Write(data)
	a.written += int64(count)
	return err
}

// add passes over a message that an earlier run wrote, and was killed before it could acknowledge.
// Without an id, that cannot be told from an equal message, so it is written again.
func (a *archiveFile) add(m *mover.Message, origin Origin) error {
	var line bytes.Buffer
	if err := writeRecord(&line, a.vhost, a.queue, m, origin); err != nil {
		return err
	}
	if m.Redelivered && m.MessageId != "" && len(a.unsure) > 0 {
		if sum := sha256.Sum256(bytes.TrimSpace(line.Bytes())); a.unsure[sum] > 0 {
			a.unsure[sum]--
			return nil
		}
	}
	return a.write(line.Bytes())
}

// commit returns once every line is on disk, also those that an earlier run may not have synced.
func (a *archiveFile) commit() error {
	err := a.lines.Flush()
	if err == nil {
		err = a.file.Sync()
	}
	if err != nil {
		return errors.Join(err, a.rewind())
	}
	a.committed = a.written
	return nil
}

// close takes whether the run has ended well.
func (a *archiveFile) close(isFinished bool) error {
	if err := errors.Join(a.file.Close(), a.marker.Unlock()); err != nil || !isFinished {
		return err
	}
	return os.Remove(a.marker.Path())
}
