// Package sysfs finds and reads the sensors that Linux publishes.
package sysfs

import (
	"strconv"
	"strings"
	"syscall"
)

// Boards report absent hardware with values such as -256 °C.
const coldestC, hottestC = -60, 150

// text makes one raw read. os.ReadFile would wait for ever on a powered-down
// zone, which answers EAGAIN and never becomes readable.
func text(path string) string {
	var buffer [128]byte
	return strings.Trim(string(readOnce(path, buffer[:])), " \t\r\n\x00")
}

func readOnce(path string, buffer []byte) []byte {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer syscall.Close(fd)
	n, err := syscall.Read(fd, buffer)
	if err != nil {
		return nil
	}
	return buffer[:n]
}

// number reads a file that holds one whole number.
func number(path string) (float64, bool) {
	n, err := strconv.ParseInt(text(path), 10, 64)
	return float64(n), err == nil
}

// Celsius reads a file of millidegrees. It is not ok if the file is
// unreadable, empty or beyond belief.
func Celsius(path string) (degrees float64, ok bool) {
	return parseCelsius(text(path))
}

func parseCelsius(text string) (float64, bool) {
	milli, err := strconv.ParseFloat(text, 64)
	degrees := milli / 1000
	return degrees, err == nil && degrees >= coldestC && degrees <= hottestC
}
