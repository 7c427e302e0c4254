package shim

import (
	"strconv"
	"syscall"
)

const (
	formatVersion = "1"
	// resultBytes is the room that is set aside for each result.
	resultBytes = 4096
)

// A record is a list of NAME=value, each ended by a NUL on disk. Names may repeat, and a reader
// skips those that it does not know.
type record []string

func (r record) with(name string, values ...string) record {
	for _, value := range values {
		r = append(r, name+"="+value)
	}
	return r
}

func (r record) withNumber(name string, value int64) record {
	return r.with(name, strconv.FormatInt(value, 10))
}

func (r record) withFlag(name string, isSet bool) record {
	if isSet {
		return r.with(name, "true")
	}
	return r
}

func (r record) all(name string) (values []string) {
	for _, field := range r {
		if value, isIt := valueOf(field, name); isIt {
			values = append(values, value)
		}
	}
	return values
}

func valueOf(field, name string) (_ string, hasName bool) {
	if len(field) <= len(name) || field[len(name)] != '=' || field[:len(name)] != name {
		return "", false
	}
	return field[len(name)+1:], true
}

func (r record) text(name string) string {
	for _, field := range r {
		if value, isIt := valueOf(field, name); isIt {
			return value
		}
	}
	return ""
}

func (r record) number(name string) int64 { return number(r.text(name)) }

func number(text string) int64 {
	value, _ := strconv.ParseInt(text, 10, 64)
	return value
}

func encode(r record) ([]byte, error) {
	const version = "version=" + formatVersion + "\x00"
	size := len(version)
	for _, field := range r {
		size += len(field) + 1
	}
	data := append(make([]byte, 0, size+1), version...)
	for _, field := range r {
		// A NUL in an application's text would otherwise start a field of the application's choosing.
		if _, _, hasNUL := cut(field, 0); hasNUL {
			return nil, failure{"an argument or variable holds a NUL byte", nil}
		}
		data = append(append(data, field...), 0)
	}
	return data, nil
}

// decode stops at an empty field.
func decode(rest string) (r record) {
	for rest != "" && rest[0] != 0 {
		var field string
		field, rest, _ = cut(rest, 0)
		r = append(r, field)
	}
	return r
}

var emptyBlock [resultBytes]byte

// reserve gives a result its disk block beforehand, so that it can be written when the disk is full.
func reserve(path string, content []byte) (int, error) {
	fd, err := open(path, syscall.O_WRONLY|syscall.O_CREAT|syscall.O_TRUNC)
	if err != nil {
		return fd, err
	}
	if err := writeAll(fd, content); err != nil {
		return fd, failure{"write " + path, err}
	}
	return fd, nil
}

// cutToBlock ends a result with an empty field, which hides the rest of a longer one that it overwrites.
func cutToBlock(data []byte) []byte { return append(data[:min(len(data), resultBytes-1)], 0) }

// writeResult overwrites a reserved block, in one write that no kill can cut short. If even that fails, only a node
// that is listening hears the result.
func writeResult(fd int, r record) {
	data, _ := encode(r) // No result holds a NUL.
	_, _ = syscall.Pwrite(fd, cutToBlock(data), 0)
}

func readRecord(dir, name string) (record, error) {
	text, err := readFile(dir + "/" + name)
	if err != nil {
		return nil, err
	}
	r := decode(text)
	if r.text("version") != formatVersion {
		return nil, failure{dir + "/" + name + " is not a record of version " + formatVersion, nil}
	}
	return r, nil
}
