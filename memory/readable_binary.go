package memory

import "strings"

const (
	binaryPlaceholder = "[binary data]"
	// minBinaryBytes is longer than any word, hash or id.
	minBinaryBytes = 256
	// minWrapWidth is the narrowest that common tools wrap base64.
	minWrapWidth = 60
	// minDataBytes is longer than a word, or the start of an example such as "base64,iVBOR...".
	minDataBytes = 16
)

var (
	base64Bytes    = alphanumericAnd("+/_-") // both alphabets
	mediaTypeBytes = alphanumericAnd("+/_-.;=")
	urlBytes       = alphanumericAnd("+/_-.;=%:,~!*&#?@$'")
)

// withoutBinary puts a placeholder in place of each data URL and each long run of base64.
func withoutBinary(text string) string {
	r := rewrite{text: text}
	for at := 0; at < len(text); {
		end := base64Bytes.skip(text, at)
		switch {
		case end == at:
			end++
		case end-at >= minWrapWidth:
			if end = base64End(text, at); looksLikeBase64(text[at:end]) {
				r.replace(at, end, binaryPlaceholder)
			}
		case text[at:end] == "data" && strings.HasPrefix(text[end:], ":"):
			if urlEnd, placeholder := dataURL(text, end+1); placeholder != "" {
				r.replace(at, urlEnd, placeholder)
				end = urlEnd
			}
		}
		at = end
	}
	return r.result()
}

// dataURL reads on from the colon of "data:". The placeholder is empty if no data follows.
func dataURL(text string, at int) (end int, placeholder string) {
	comma := mediaTypeBytes.skip(text, at)
	if !strings.HasPrefix(text[comma:], ",") {
		return 0, ""
	}
	mediaType, least := text[at:comma], minBinaryBytes
	if strings.HasSuffix(mediaType, ";base64") {
		end, least = base64End(text, comma+1), minDataBytes
	} else {
		end = urlBytes.skip(text, comma+1)
	}
	if end-comma <= least {
		return 0, ""
	}
	if kind, _, _ := strings.Cut(mediaType, "/"); kind == "image" || kind == "audio" || kind == "video" {
		return end, "[" + kind + "]"
	}
	return end, "[file]"
}

// base64End returns where the base64 that starts at an offset ends. It follows
// lines of one width and a last, shorter one. The first line may have any width.
func base64End(text string, at int) int {
	end := base64Bytes.skip(text, at)
	for width := 0; ; {
		start := nextLine(text, end)
		lineEnd := base64Bytes.skip(text, start)
		n, padded := lineEnd-start, skipPadding(text, lineEnd)
		isPadded, isData := padded > lineEnd, n >= minDataBytes || (padded-start)%4 == 0
		switch {
		case n == 0:
		case n == width || width == 0 && n >= minWrapWidth:
			end, width = lineEnd, n
			continue
		case isData && (n < width && endsValue(text, padded) || isPadded && (n < width || width == 0)):
			return padded
		}
		return skipPadding(text, end)
	}
}

// nextLine skips a line end, which may be escaped as in JSON, and the indent after it.
func nextLine(text string, at int) int {
	for _, lineEnd := range [...]string{"\n", "\r\n", `\n`, `\r\n`} {
		if rest, found := strings.CutPrefix(text[at:], lineEnd); found {
			return len(text) - len(strings.TrimLeft(rest, " \t"))
		}
	}
	return at
}

func skipPadding(text string, at int) int { return len(text) - len(strings.TrimLeft(text[at:], "=")) }

// endsValue tells the last line of base64 from the first word of a sentence.
func endsValue(text string, at int) bool {
	return at == len(text) || strings.IndexByte("\r\n\\\")<", text[at]) >= 0
}

// looksLikeBase64 rules out long paths, hashes, numbers, DNA and a key that was held down.
func looksLikeBase64(run string) bool {
	var upper, lower, digits int
	for _, c := range []byte(run) {
		switch {
		case 'A' <= c && c <= 'Z':
			upper++
		case 'a' <= c && c <= 'z':
			lower++
		case '0' <= c && c <= '9':
			digits++
		}
	}
	return len(run) >= minBinaryBytes && digits > 0 && 3*upper >= lower && 50*lower >= len(run)
}
