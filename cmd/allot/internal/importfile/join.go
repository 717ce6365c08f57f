package importfile

// Join emits the records that depend on all the files of an import: an address may have names in several, and a VPC may overlap one
// in another. It comes after the last [Read], and before the first [File.Finish].
func Join(files ...*File) {
	var sets []*recordSet
	for _, f := range files {
		if len(f.names)+len(f.cloud) > 0 {
			sets = append(sets, newRecordSet(f))
			defer func(at Place) { f.at, f.names, f.cloud = at, nil, nil }(f.at)
		}
	}
	addAWS(sets)
	addNamed(sets)
	for _, s := range sets {
		s.finish()
	}
}
