package importfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/xuri/excelize/v2"
)

const (
	maxUnzippedBytes = 4 << 30
	// maxMergedBytes is the largest workbook whose merged cells are looked for, which takes
	// each worksheet into memory whole.
	maxMergedBytes = 2 << 20
)

func (f *File) readWorkbook(in io.Reader) error {
	data, err := io.ReadAll(in)
	if err != nil {
		return err
	}
	path := f.at.File
	options := excelize.Options{UnzipSizeLimit: maxUnzippedBytes, ShortDatePattern: "yyyy-mm-dd"}
	file, err := excelize.OpenReader(bytes.NewReader(data), options)
	if err != nil {
		return fmt.Errorf("it is no .xlsx workbook (%w), and so a kind of file that allot does not read: save it as .xlsx or CSV", err)
	}
	defer file.Close()
	small := len(data) <= maxMergedBytes
	if !small {
		f.notes.add("the workbook is large, so a merged cell counts only in its first row", "")
	}
	records := newRecordSet(f)
	for _, name := range file.GetSheetList() {
		f.beginPart(path + "[" + name + "]")
		sheet := sheet{recordSet: records}
		if err := sheet.readWorksheet(file, name, small); err != nil {
			f.problem("the worksheet cannot be read: %v", err)
		} else if sheet.end(); sheet.header == nil && f.at.Line > 0 {
			f.notes.add("worksheets passed over, for lack of a subnet or address column", quote(name))
		}
	}
	f.at.File = path
	records.finishSheets()
	return nil
}

// span is a cell that is merged with those below it.
type span struct{ column, lastLine int }

func (s *sheet) readWorksheet(file *excelize.File, name string, fillMerged bool) error {
	rows, err := file.Rows(name)
	if err != nil {
		return err
	}
	defer rows.Close()
	var starts map[int][]span
	if fillMerged {
		starts = mergedDown(file, name)
	}
	filling := map[span]string{}
	for s.at.Line < excelize.TotalRows && rows.Next() {
		s.at.Line++
		cells, err := rows.Columns()
		if err != nil {
			return err
		}
		for merged, text := range filling {
			if s.at.Line > merged.lastLine {
				delete(filling, merged)
			} else if len(cells) > 0 {
				cells = append(cells, make([]string, max(merged.column+1-len(cells), 0))...)
				cells[merged.column] = text
			}
		}
		for _, merged := range starts[s.at.Line] {
			if merged.column < len(cells) {
				filling[merged] = cells[merged.column]
			}
		}
		s.addRow(slices.Clip(cells))
	}
	if s.at.Line == excelize.TotalRows && rows.Next() {
		return errors.New("it has more rows than a worksheet can")
	}
	return rows.Error()
}

// mergedDown returns the cells that span rows, by their first line.
func mergedDown(file *excelize.File, name string) map[int][]span {
	merged, err := file.GetMergeCells(name, true)
	if err != nil {
		return nil // It is a chart, or reading its rows reports the damage.
	}
	starts := map[int][]span{}
	for _, m := range merged {
		column, first, startErr := excelize.CellNameToCoordinates(m.GetStartAxis())
		_, last, endErr := excelize.CellNameToCoordinates(m.GetEndAxis())
		if startErr == nil && endErr == nil && last > first {
			starts[first] = append(starts[first], span{column - 1, last})
		}
	}
	return starts
}
