package problem

import (
	"time"

	"edged/client"
)

// The codes. Scripts and alerting rules match them, so none is ever renamed or given another meaning.
const (
	Clone        = "clone"
	Update       = "update"
	Offline      = "offline"
	Link         = "link"
	Assignment   = "assignment"
	Identity     = "identity"
	Store        = "store"
	Model        = "model"
	Folder       = "folder"
	Misread      = "misread"
	Worker       = "worker"
	Withdrawn    = "withdrawn"
	Storage      = "storage"
	DiskFull     = "disk_full"
	Unrecorded   = "unrecorded"
	Config       = "config"
	Expired      = "expired"
	Voltage      = "voltage"
	Throttled    = "throttled"
	Hot          = "hot"
	Errors       = "errors"
	Socket       = "socket"
	GPUAccess    = "gpu_access"
	WrongResult  = "wrong_result"
	Damaged      = "damaged"
	Backend      = "backend"
	Fallback     = "fallback"
	Drift        = "drift"
	Pin          = "pin"
	Disk         = "disk"
	Memory       = "memory"
	SensorLost   = "sensor_lost"
	PowerUnread  = "power_unread"
	Port         = "port"
	Build        = "build"
	Bundle       = "bundle"
	Expiring     = "expiring"
	Spool        = "spool"
	Unseen       = "unseen"
	Stopped      = "stopped"
	Unenrolled   = "unenrolled"
	Driver       = "driver"
	NoGPU        = "no_gpu"
	Vulkan       = "vulkan"
	GPUMissing   = "gpu_missing"
	NoSensor     = "no_sensor"
	Sensor       = "sensor"
	Firmware     = "firmware"
	MemoryUnread = "memory_unread"
	Clock        = "clock"
	NoExec       = "noexec"
	More         = "more"
)

// Kind is one row of the Table.
type Kind struct {
	Code     string
	Severity client.Severity
	Title    string
	// Remedy is true of every problem of the kind. Whoever finds one and knows more may give it a closer one.
	Remedy string
	// Hides lists the kinds that this one explains or makes stale. A problem with a subject hides only those with the same.
	Hides []string
	// Delay is how long a problem must last before it shows, for a kind that comes and goes.
	Delay time.Duration
	// Survivable marks an error through which a sound device goes on serving, such as heat or a refused update.
	// It needs an operator's attention, but 'edged doctor' does not fail on it.
	Survivable bool
	// DoctorOnly marks a kind that only 'edged doctor' looks for, so that no report has it.
	DoctorOnly bool
}

const (
	freeSpace  = "free some space on the disk of the state folder: an update needs room beside the release that serves"
	renew      = "check the device's clock, and let it reach its controller, which renews the certificate"
	cool       = "improve the cooling, or send fewer requests"
	mendDriver = "run 'sudo apt install libvulkan1 mesa-vulkan-drivers'; on a Jetson, install libvulkan1 and JetPack's nvidia-l4t-3d-core"
)

// Table has every kind of problem, the gravest first.
var Table = []Kind{
	{Code: Clone, Severity: client.SeverityError, Title: "Cloned",
		Remedy: "on all but one, stop edged, delete the identity folder in its state folder, enrol it again and start edged"},
	{Code: Update, Severity: client.SeverityError, Title: "Update refused", Survivable: true,
		Remedy: "mend the cause and push again, or withdraw the change with 'edgectl rollback'"},
	{Code: Offline, Severity: client.SeverityError, Title: "Offline",
		Remedy: "check the device's power and network, and run 'sudo edged doctor' on it",
		Hides:  []string{Assignment, Link, Worker, Voltage, Throttled, Hot, Errors, Backend, Fallback, Pin, DiskFull, Disk, Memory, Spool}},
	{Code: Link, Severity: client.SeverityError, Title: "No link to the controller",
		Remedy: "check that 'edgectl serve' runs, and that the network and firewalls let this port out",
		Hides:  []string{Assignment}, Delay: 5 * time.Second},
	{Code: Assignment, Severity: client.SeverityError, Title: "Assignment rejected", Survivable: true,
		Remedy: "check the controller's keys with 'edgectl keys list', and the device's disk and clock with 'sudo edged doctor'"},
	{Code: Identity, Severity: client.SeverityError, Title: "Identity unreadable",
		Remedy: "give the state folder to the user that runs edged; if its files are lost or damaged, enrol again with a new token"},
	{Code: Store, Severity: client.SeverityError, Title: "Release store unreadable",
		Remedy: "give the state folder to the user that runs edged; if a later edged wrote it, install that one"},
	{Code: Model, Severity: client.SeverityError, Title: "Model not loaded",
		Remedy: "edged keeps trying, and fetches damaged files again; if it lasts, mend the cause or push another release"},
	{Code: Folder, Severity: client.SeverityError, Title: "Folder not loaded",
		Remedy: "correct the folder: edged loads it again when its files change"},
	{Code: Misread, Severity: client.SeverityError, Title: "Task refused",
		Remedy: "correct the release's model.toml, and push it as a new version"},
	{Code: Worker, Severity: client.SeverityError, Title: "No worker",
		Remedy: "edged keeps starting one; if it lasts, see why with 'edgectl logs' and 'edgectl doctor', or on the device with 'journalctl -u edged' and 'sudo edged doctor'",
		Hides:  []string{Errors}, Delay: 2 * time.Second},
	{Code: Withdrawn, Severity: client.SeverityError, Title: "Withdrawn release serves", Survivable: true,
		Remedy: "push another release, or take the model off with 'edgectl retire'"},
	{Code: Storage, Severity: client.SeverityError, Title: "Disk not writable",
		Remedy: "put the state folder on writable storage; if it was, look for storage errors in 'dmesg'",
		Hides:  []string{Spool}},
	{Code: DiskFull, Severity: client.SeverityError, Title: "Disk full", Remedy: freeSpace, Hides: []string{Disk, Spool}},
	{Code: Unrecorded, Severity: client.SeverityError, Title: "Change not recorded",
		Remedy: "make the state folder writable, with some space free, before the device restarts: edged keeps trying"},
	{Code: Config, Severity: client.SeverityError, Title: "Configuration refused",
		Remedy: "correct the file: edged takes it when it is saved"},
	{Code: Expired, Severity: client.SeverityError, Title: "Certificate expired", Remedy: renew},
	{Code: Voltage, Severity: client.SeverityError, Title: "Under-voltage", Survivable: true,
		Remedy: "use a stronger power supply, or a shorter cable", Hides: []string{Throttled}},
	{Code: Throttled, Severity: client.SeverityError, Title: "Throttling", Survivable: true,
		Remedy: "improve the cooling, and check the power supply", Delay: 2 * time.Second},
	{Code: Hot, Severity: client.SeverityError, Title: "Over limit", Survivable: true, Remedy: cool, Delay: 2 * time.Second},
	{Code: Errors, Severity: client.SeverityError, Title: "Failing requests", Survivable: true,
		Remedy: "the callers' errors give the cause; if it began with an update, run 'edgectl rollback'"},
	{Code: Socket, Severity: client.SeverityError, Title: "Socket unusable", DoctorOnly: true, Remedy: "see why in 'journalctl -u edged'"},
	{Code: GPUAccess, Severity: client.SeverityError, Title: "No access to a device", DoctorOnly: true,
		Remedy: "add a udev rule that gives it to the group video with mode 0660"},
	{Code: WrongResult, Severity: client.SeverityError, Title: "Test model failed", DoctorOnly: true, Remedy: "report this as a bug, with this output"},

	{Code: Damaged, Severity: client.SeverityWarning, Title: "Stored release damaged",
		Remedy: "let the device reach its controller, from which it fetches the files again; if this recurs, replace its card"},
	{Code: Backend, Severity: client.SeverityWarning, Title: "Slower back end",
		Remedy: "the model keeps answering; run 'sudo edged doctor' to check the GPU and its driver"},
	{Code: Fallback, Severity: client.SeverityWarning, Title: "Stepped down",
		Remedy: "edged steps back up when it can; if it lasts, ease the cause that 'edged status' gives: heat, load, memory or power",
		Delay:  5 * time.Second},
	{Code: Drift, Severity: client.SeverityWarning, Title: "Answers have drifted",
		Remedy: "check that the camera or other source has not been moved, covered or changed; after a week, edged takes the new answers as usual"},
	{Code: Pin, Severity: client.SeverityWarning, Title: "Pin not followed",
		Remedy: "pin a variant that the release has and that fits in memory, or clear the pin", Delay: 5 * time.Second},
	{Code: Disk, Severity: client.SeverityWarning, Title: "Low disk", Remedy: freeSpace},
	{Code: Memory, Severity: client.SeverityWarning, Title: "Low memory",
		Remedy: "stop other programs, or serve fewer or lighter models", Delay: 5 * time.Second},
	{Code: SensorLost, Severity: client.SeverityWarning, Title: "Temperature sensor lost",
		Remedy: "look for the thermal driver's errors in 'dmesg', and restart the device",
		Hides:  []string{NoSensor}, Delay: 5 * time.Second},
	{Code: PowerUnread, Severity: client.SeverityWarning, Title: "Power budget not held",
		Remedy: "see with 'sudo edged report' which power sensors the board has, and let edged read one; or remove the limit_w setting",
		Delay:  5 * time.Second},
	{Code: Port, Severity: client.SeverityWarning, Title: "Port not open",
		Remedy: "free the address or correct the [api] table, then run 'sudo systemctl reload edged'"},
	{Code: Build, Severity: client.SeverityWarning, Title: "Self-update undone",
		Remedy: "the earlier build keeps serving; push a later build, or install a later package"},
	{Code: Bundle, Severity: client.SeverityWarning, Title: "Bundle refused",
		Remedy: "mend the cause and copy the bundle again, or delete it from the drop folder"},
	{Code: Expiring, Severity: client.SeverityWarning, Title: "Certificate expiring", Remedy: renew},
	{Code: Spool, Severity: client.SeverityWarning, Title: "Samples not stored",
		Remedy: "make the state folder writable, with some space free"},
	{Code: Unseen, Severity: client.SeverityWarning, Title: "Never connected",
		Remedy: "start edged on the device, and if it runs, see why with 'sudo edged doctor'"},
	{Code: Stopped, Severity: client.SeverityWarning, Title: "Daemon not running", DoctorOnly: true, Remedy: "run 'sudo systemctl start edged', or 'edged serve'"},
	{Code: Unenrolled, Severity: client.SeverityWarning, Title: "Not enrolled", DoctorOnly: true,
		Remedy: "run 'sudo edged enroll --token TOKEN' with a token from 'edgectl token'"},
	{Code: Driver, Severity: client.SeverityWarning, Title: "No Vulkan driver", DoctorOnly: true, Remedy: mendDriver},
	{Code: NoGPU, Severity: client.SeverityWarning, Title: "No GPU", DoctorOnly: true,
		Remedy: "if the board has a GPU, load its kernel module, or pass its nodes into the container"},
	{Code: Vulkan, Severity: client.SeverityWarning, Title: "GPU unused", DoctorOnly: true,
		Remedy: "if the board has a GPU, install its driver and see the driver and devices lines above; until then the CPU serves"},

	{Code: GPUMissing, Severity: client.SeverityNote, Title: "GPU not available",
		Remedy: "none is needed if the GPU is only late; otherwise run 'sudo edged doctor' to check its driver and device files"},
	{Code: NoSensor, Severity: client.SeverityNote, Title: "No temperature sensor",
		Remedy: "load the board's thermal driver, or in a container mount /sys; a virtual machine has no sensor"},
	{Code: Sensor, Severity: client.SeverityNote, Title: "Sensor ignored",
		Remedy: "none is needed if the limit shown suits the board; otherwise set thermal.limit_c in edged.toml"},
	{Code: Firmware, Severity: client.SeverityNote, Title: "Throttling unknown",
		Remedy: "give edged /dev/vcio_gencmd or /dev/vcio, which belong to the group video"},
	{Code: MemoryUnread, Severity: client.SeverityNote, Title: "Memory unknown", Remedy: "let edged read /proc/meminfo"},
	{Code: Clock, Severity: client.SeverityNote, Title: "Clock not set", Remedy: "run 'sudo timedatectl set-ntp true', or fit a clock battery"},
	{Code: NoExec, Severity: client.SeverityNote, Title: "No self-updates", Remedy: "mount the state folder without noexec, or update with packages only"},
	{Code: More, Severity: client.SeverityNote, Title: "More problems", Remedy: "mend those listed, and the rest take their place"},
}
