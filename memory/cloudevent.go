package memory

import (
	"encoding/base64"
	"net/url"

	"github.com/tidwall/gjson"
)

// applyCloudHeaders takes the id and time of a CloudEvent in binary mode.
func (d *draft) applyCloudHeaders(header map[string][]string) *flaw {
	if headerValue(header, "ce-specversion") == "" {
		return nil
	}
	attribute := func(name string) gjson.Result {
		value := headerValue(header, name)
		// The binding asks for percent-encoding, which not every SDK applies.
		if decoded, err := url.PathUnescape(value); err == nil {
			value = Clean(decoded)
		}
		return gjson.Result{Type: gjson.String, Str: value}
	}
	return d.apply(&object{id: attribute("ce-id"), timestamp: attribute("ce-time")}, "")
}

// unwrapCloudEvent takes the id and time of a CloudEvent in structured mode,
// and returns its data.
func (d *draft) unwrapCloudEvent(event gjson.Result) (gjson.Result, *flaw) {
	attributes := d.apply(&object{id: event.Get("id"), timestamp: event.Get("time")}, "")
	data, f := cloudData(event)
	if f == nil {
		f = attributes
	}
	return data, f
}

func cloudData(event gjson.Result) (gjson.Result, *flaw) {
	data, contentType := event.Get("data"), event.Get("datacontenttype").Str
	if encoded := event.Get("data_base64"); !absent(encoded) {
		body, err := base64.StdEncoding.DecodeString(encoded.Str)
		if err != nil {
			return gjson.Result{}, invalidField("data_base64 is not Base64")
		}
		return readBody(body, contentType)
	}
	if data.Type == gjson.String { // Some SDKs encode JSON data twice.
		if value, f := readBody([]byte(data.Str), contentType); f == nil && value.IsObject() {
			return value, nil
		}
	}
	if absent(data) {
		return data, &flaw{causeNoContent, "the CloudEvent has no data"}
	}
	return data, nil
}
