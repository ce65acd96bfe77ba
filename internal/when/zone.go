package when

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // small containers have no zone files
)

const zoneFiles = "/usr/share/zoneinfo"

var zones sync.Map

// Zone loads an IANA time zone, named in any letter case.
func Zone(name string) (*time.Location, error) {
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		zone, err = time.LoadLocation(respell(name))
	}
	if err != nil || name == "" {
		return nil, fmt.Errorf("unknown time zone %q; use an IANA name such as Europe/Berlin or UTC", name)
	}
	zones.Store(name, zone)
	return zone, nil
}

// respell gives each part of a zone's name the letter case of the host's files.
func respell(name string) string {
	spelled := ""
	for part := range strings.SplitSeq(name, "/") {
		entries, _ := os.ReadDir(filepath.Join(zoneFiles, spelled))
		if i := slices.IndexFunc(entries, func(e os.DirEntry) bool { return strings.EqualFold(e.Name(), part) }); i >= 0 {
			part = entries[i].Name()
		}
		spelled = filepath.Join(spelled, part)
	}
	return spelled
}

// HostZone is the zone of a shell whose TZ variable is tz, by name where the
// host gives one.
func HostZone(tz string) *time.Location {
	if tz == "" {
		tz, _ = os.Readlink("/etc/localtime")
	}
	if _, name, ok := strings.Cut(tz, "zoneinfo/"); ok {
		tz = name
	}
	if zone, err := Zone(strings.TrimPrefix(tz, ":")); err == nil {
		return zone
	}
	return time.Local
}

// wall finds the instant at which clocks in zone show what naive shows in UTC. A
// skipped time moves forward by the gap, and a repeated one is the first.
func wall(naive time.Time, zone *time.Location) time.Time {
	const reach = 26 * time.Hour // past any offset
	byOffsetNear := func(t time.Time) time.Time {
		_, offset := t.In(zone).Zone()
		return naive.Add(-time.Duration(offset) * time.Second).In(zone)
	}
	before, after := byOffsetNear(naive.Add(-reach)), byOffsetNear(naive.Add(reach))
	if !clockFace(before).Equal(naive) && clockFace(after).Equal(naive) {
		return after
	}
	return before
}

// clockFace is the inverse of wall.
func clockFace(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

func faceMidnight(t time.Time) time.Time {
	year, month, day := t.Date()
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
}

// NextMidnight is the start of the day after t, in t's zone.
func NextMidnight(t time.Time) time.Time {
	return wall(faceMidnight(t).AddDate(0, 0, 1), t.Location())
}
