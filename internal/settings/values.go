package settings

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// A duration is written as Go writes one, or as whole days such as "30d".
type duration time.Duration

func (d duration) MarshalText() ([]byte, error) {
	span := time.Duration(d)
	if span > 0 && span%day == 0 {
		return fmt.Appendf(nil, "%dd", span/day), nil
	}
	text := span.String()
	for _, zeros := range []string{"m0s", "h0m"} {
		if strings.HasSuffix(text, zeros) {
			text = text[:len(text)-2]
		}
	}
	return []byte(text), nil
}

func (d *duration) UnmarshalText(text []byte) error {
	if number, ok := strings.CutSuffix(string(text), "d"); ok {
		days, err := strconv.ParseUint(number, 10, 64)
		if err != nil || days > uint64(math.MaxInt64/day) {
			return errors.New("not a number of days")
		}
		*d = duration(time.Duration(days) * day)
		return nil
	}
	span, err := time.ParseDuration(string(text))
	*d = duration(span)
	return err
}

// templates are read from an object of names and questions, or from a list of {name, question}.
type templates map[string]string

func (t *templates) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("[")) {
		return json.Unmarshal(data, (*map[string]string)(t))
	}
	var list []struct{ Name, Question string }
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&list); err != nil {
		return err
	}
	*t = templates{}
	for _, template := range list {
		if _, repeated := (*t)[template.Name]; repeated {
			return Invalid(fmt.Sprintf("mental_models has the name %.40q twice", template.Name))
		}
		(*t)[template.Name] = template.Question
	}
	return nil
}
