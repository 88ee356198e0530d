package memory_test

import (
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/memory"
)

func TestEverySpellingGivesTheSameInstant(t *testing.T) {
	t.Parallel()
	for want, spellings := range map[string][]string{
		"2023-05-08T00:00:00Z": {
			"2023-05-08", "2023/5/8", "20230508", "8 May 2023", "May 8, 2023", "Monday, the 8th of May 2023", "08-MAY-2023",
			"2023年5月8日", " 2023-05-08 12:00 AM ", "1683504000", "1683504000000", "1683504000000000", "1683504000000000000",
		},
		"2023-05-08T13:56:00Z": {
			"2023-05-08T13:56:00", "2023-05-08 13:56", "2023-05-08t13:56z", "2023-05-08 13:56:00 UTC", "2023-05-08 13:56:00+00",
			"1:56 pm on 8 May, 2023", "May 8, 2023 at 1:56\u202fPM", "Mon, 08 May 2023 13:56:00 GMT", "Mon May  8 13:56:00 UTC 2023",
			"20230508T135600Z", "20230508135600", "2023-05-08 13:56:00 +0000 UTC",
		},
		"2023-05-08T13:56:00+05:30": {
			"2023-05-08T13:56:00+0530", "2023-05-08 13:56:00 +05:30", "2023-05-08 13:56:00 +0530 IST", "20230508T135600+0530",
			"2023-05-08T13:56+05:30[Asia/Kolkata]", "Mon May 08 2023 13:56:00 GMT+0530 (India Standard Time)",
		},
		"2023-05-08T13:56:00-07:00": {"2023-05-08 13:56-07", "2023-05-08 13:56 UTC-7"},
		"2023-05-08T00:00:00.25Z":   {"1683504000.25", "1683504000250", "2023-05-08 00:00:00,250"},
		"2026-04-13T00:00:00Z":      {"13/04/2026", "4/13/2026", "13.04.2026"},
		"2026-09-09T15:00:00Z":      {"9/9/2026 3pm", "Sept. 9, 2026 15:00", "9 September 2026 3 p.m."},
	} {
		for _, s := range append(spellings, want) {
			if got, err := memory.ParseTime(s); err != nil || got.Format(time.RFC3339Nano) != want {
				t.Errorf("ParseTime(%q) = %v, %v; want %s", s, got, err, want)
			}
		}
	}
}

func TestATimeIsNeverGuessed(t *testing.T) {
	t.Parallel()
	for want, spellings := range map[string][]string{
		"ambiguous":        {"03/04/2026", "3.4.2026 10:00", "13/04/26", "2026-05-30 09:00 IST", "Mon May 8 13:56:00 PDT 2023"},
		"not a known form": {"", "yesterday", "2026", "45000", "09:00", "2026-02-30", "2026-05-30 25:00", "2026-05-30 13:00 pm", "2026-05-30 9:00 Europe/Paris"},
		"years 1 to 9999":  {"0000-01-01", "9999-12-31T23:00:00-05:00", "-99999999999", "9999999999999999999"},
		"zone":             {"2026-05-30T09:00:00+24:00"},
	} {
		for _, s := range spellings {
			if got, err := memory.ParseTime(s); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("ParseTime(%q) = %v, %v; want an error with %q", s, got, err, want)
			}
		}
	}
}
