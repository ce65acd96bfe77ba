//go:build !linux

package main

import "errors"

func confine(string, []string) error { return errors.ErrUnsupported }
