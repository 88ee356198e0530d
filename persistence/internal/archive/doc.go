// Package archive writes banks to a file, and reads one back.
//
// The file has a JSON object on each line, whose "type" names its section
// (sections.go). The first line gives the version and the last the number of lines, so
// a file that was cut short is noticed. docs/data-rights.md describes the records.
//
// An export reads one snapshot, and takes no lock. It leaves out what can be computed
// again, such as search terms, which depend on the bank's name.
//
// An import is one transaction. It copies the file into a temporary table, where each
// row keeps its line number, and checks the links between the rows there. Only then does it
// lock the bank, so a slow upload holds up no one. Rows get new ids, in the order of the old.
//
// Neither holds more than a few lines in memory.
package archive
