package importfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	// maxAWSDepth is how many lists and pages may be around a resource.
	maxAWSDepth = 8
	// maxAWSTags and maxAWSTagBytes leave a record room for our labels.
	maxAWSTags     = 50
	maxAWSTagBytes = 6 << 10
)

var (
	// awsStart matches a page, a list that --query has left, or the objects that jq has taken out of one.
	awsStart = regexp.MustCompile(`^\s*(?:\{\s*(?:"NextToken"\s*:\s*(?:"[^"]*"|null)\s*,\s*)?` +
		`"(?:Subnets|Vpcs|NetworkInterfaces)"\s*:\s*\[|` +
		`\{\s*"(?:Subnet|Vpc)"\s*:\s*\{|\[\s*[\[{](?s:.*)"(?:subnet|vpc|eni)-[0-9a-f]{8,17}"|` +
		`[\[{\s]*\{\s*(?:"[A-Z](?s:.*))?"(?:CidrBlock|SubnetId|VpcId)"\s*:)`)
	awsLists = strings.Fields("Subnets Vpcs NetworkInterfaces Subnet Vpc")
	// awsNested are the folded keys of the lists and objects in a resource that say something of it, and not of something else.
	awsNested = strings.Fields("cidrblockassociationset ipv6cidrblockassociationset privateipaddresses ipv6addresses ipv4prefixes " +
		"ipv6prefixes attachment association")
	awsIDTitles = map[string]string{"vpc": "vpcid", "subnet": "subnetid", "eni": "networkinterfaceid"}
)

type awsJSON struct {
	*recordSet
	decoder *json.Decoder
	text    string
	// counted is the offset that the current line is at.
	counted int
	// more says that the last page has a token for another.
	more bool
}

func (s *recordSet) readAWS(text string) error {
	j := &awsJSON{recordSet: s, decoder: json.NewDecoder(strings.NewReader(text)), text: text}
	j.decoder.UseNumber()
	s.at.Line = 1
	for end := len(strings.TrimRight(text, " \t\r\n")); int(j.decoder.InputOffset()) < end; {
		if _, err := j.value(0); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return errors.New("the JSON is cut short: export or copy it again")
		} else if err != nil {
			j.findLine()
			return fmt.Errorf(`this is not the JSON that "aws ec2" prints (%w): export it again`, err)
		}
	}
	if j.more {
		s.notes.add("its last page has a NextToken, so AWS has more: import the other pages too", "")
	}
	if len(s.cloud)+len(s.Problems) == 0 {
		s.notes.add("it lists no VPC, subnet or network interface", "")
	}
	return nil
}

func (j *awsJSON) findLine() {
	end := int(j.decoder.InputOffset())
	j.at.Line, j.counted = j.at.Line+strings.Count(j.text[j.counted:end], "\n"), end
}

// value reads the resources in the next value, and returns it if it is neither a list nor an object.
func (j *awsJSON) value(depth int) (any, error) {
	token, err := j.decoder.Token()
	if err != nil || token != json.Delim('[') && token != json.Delim('{') {
		return token, err
	}
	if depth > maxAWSDepth {
		return nil, fmt.Errorf("it is nested more than %d deep", maxAWSDepth)
	}
	j.findLine()
	line, fields, page := j.at.Line, map[string]any{}, false
	for j.decoder.More() {
		var key, value any = "#" + strconv.Itoa(len(fields)), nil
		if token == json.Delim('{') {
			if key, err = j.decoder.Token(); err != nil {
				return nil, err
			}
		}
		name, _ := key.(string)
		if list := slices.Contains(awsLists, name); list || token == json.Delim('[') {
			value, err = j.value(depth + 1)
			page = page || list && value == nil
		} else {
			err = j.decoder.Decode(&value)
		}
		if err != nil {
			return nil, err
		} else if value != nil {
			fields[name] = value
		}
	}
	if _, err = j.decoder.Token(); err != nil {
		return nil, err
	}
	if page {
		j.more = fields["NextToken"] != nil
	} else if len(fields) > 0 {
		line, j.at.Line = j.at.Line, line
		j.readFields(fields, token == json.Delim('['))
		j.at.Line = line
	}
	return nil, nil
}

// readFields makes a row of an object, or of a list. Where --query has renamed or dropped keys, IDs and prefixes are known by their form.
func (j *awsJSON) readFields(fields map[string]any, list bool) {
	cells, labels := map[string][]string{}, map[string]string{}
	var strays []string
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		title := fold(key)
		switch text, isText := fields[key].(string); {
		case title == "tags" || title == "tagset":
			j.readTags(fields[key], cells, labels)
		case isText && (awsID.FindString(text) == text || looksLikeAddress(text)) && !slices.Contains(awsFreeTitles, title) &&
			!slices.Contains(awsPrefixTitles, title) && !slices.Contains(awsAddressTitles, title) && text != "":
			strays = append(strays, key)
		default:
			flattenAWS(cells, title, fields[key])
		}
	}
	placed := map[string][]string{}
	for _, key := range strays {
		text, _ := fields[key].(string)
		kind, _, _ := strings.Cut(text, "-")
		title := awsIDTitles[kind]
		if _, err := netip.ParsePrefix(text); err == nil {
			title = "cidrblock"
		} else if title == "" {
			title = "privateipaddress"
		}
		placed[title] = append(placed[title], text)
	}
	for title, texts := range placed {
		if cells[title] == nil {
			cells[title] = texts
		}
	}
	if list && len(placed) == 0 {
		j.noteRow("lists without an ID or a prefix passed over")
		return
	}
	if ids := len(placed["vpcid"]) + len(placed["subnetid"]); ids > 2 || len(placed["subnetid"]) > 1 || len(placed["vpcid"]) > 1 ||
		list && ids == 0 {
		j.problem("which ID goes with which prefix is not clear: export it again without --query")
		return
	}
	j.readAWSResource(func(titles ...string) (text string) {
		for _, title := range titles {
			text = cmp.Or(text, trim(strings.Join(cells[title], " ")))
		}
		return text
	}, labels)
}

// awsFreeTitles have text that may look like anything.
var awsFreeTitles = strings.Fields("name description vpcid subnetid networkinterfaceid publicip")

// flattenAWS adds the texts in a value, each under its own key.
func flattenAWS(cells map[string][]string, title string, value any) {
	switch value := value.(type) {
	case string:
		cells[title] = append(cells[title], value)
	case json.Number:
		cells[title] = append(cells[title], value.String())
	case []any:
		for _, item := range value {
			flattenAWS(cells, title, item)
		}
	case map[string]any:
		if !slices.Contains(awsNested, title) {
			flattenAWS(cells, title, value["Value"]) // PowerShell writes a state so.
			return
		}
		for _, key := range []string{"CidrBlockState", "Ipv6CidrBlockState"} {
			state, _ := value[key].(map[string]any)
			if text, _ := state["State"].(string); text == "disassociated" || text == "failed" {
				return
			}
		}
		for _, key := range strings.Fields("CidrBlock Ipv6CidrBlock PrivateIpAddress Ipv6Address Ipv4Prefix Ipv6Prefix " +
			"InstanceId PublicIp") {
			flattenAWS(cells, fold(key), value[key])
		}
	}
}

func (j *awsJSON) readTags(value any, cells map[string][]string, labels map[string]string) {
	tags, _ := value.([]any)
	size := 0
	for _, item := range tags {
		tag, _ := item.(map[string]any)
		key, _ := tag["Key"].(string)
		text, _ := tag["Value"].(string)
		switch label, _ := cutAt(labelKey(key), maxNameBytes); {
		case key == "Name":
			cells["name"] = []string{text}
		case key == "":
		case len(labels) >= maxAWSTags || size+len(label)+len(text) > maxAWSTagBytes || labels[label] != "":
			j.notes.add("tags left out, since another has the same label or they are over 50 or 6 KiB", quote(key))
		default:
			labels[label], _ = cutAt(oneLine(text), maxLabelValueBytes)
			size += len(label) + len(text)
		}
	}
}
