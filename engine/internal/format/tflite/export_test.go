package tflite

var (
	Read       = read
	MetadataOf = metadataOf
)

func SettingsOf(data []byte) (_ map[string][]float64, err error) {
	defer catch(&err)
	return readSettings(data), nil
}
